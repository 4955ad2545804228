// Starts a report that carries its own files, as [name, type, gzip in base64]. `address` then finds them.
async function unpack(files) {
  const urls = {};
  for (const [name, type, packed] of files) {
    const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    const content = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).blob();
    urls[name] = URL.createObjectURL(new Blob([content], { type }));
  }
  globalThis.livepaperFiles = urls;
  document.head.append(Object.assign(document.createElement("script"), { type: "importmap", textContent: JSON.stringify({ imports: urls }) }));
  await import("web/notebook.js");
}
