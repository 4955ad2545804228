// Runs a registered widget script on a report's data. docs/adding-a-paper.md gives the protocol.
import { address, dark, getJson, make, newestOnly, onThemeChange, plotly, stylesheet, template } from "./page.js";

const ARRAYS = {
  f4: Float32Array, f8: Float64Array, i1: Int8Array, i2: Int16Array, i4: Int32Array,
  u1: Uint8Array, u2: Uint16Array, u4: Uint32Array,
};
const FILE_NAME = /^[A-Za-z0-9][\w.-]*$/;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [30, 300];

const texts = new WeakMap();

function textOf(chunk) {
  if (!texts.has(chunk)) texts.set(chunk, JSON.stringify(chunk));
  return texts.get(chunk);
}

function unpack({ dtype, bdata }) {
  const text = atob(bdata);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new ARRAYS[dtype](bytes.buffer);
}

const plain = (text) =>
  String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%{", "%&#123;");

/** Returns {show(view), destroy()}. `show` passes on only what the widget has not seen. */
export function hostWidget(element, adjust) {
  const [setSettings, run] = [false, true].map((andRun) => (values) => adjust(values, andRun));
  const host = { make, plotly, template, dark, unpack, plain, setSettings, run, file, source };
  let widget = null;
  let view = null;
  let drawing = null; // the view that the widget was last given; `view` may be newer
  let stream = null; // {path, chunks}, while the chunks come straight from the server
  let followsRun = false; // then the same data from another run counts as new
  let seen = { data: null, chunks: [], dark: dark() };

  function source() {
    followsRun = true;
    return { run: drawing.run ?? null, fresh: Boolean(drawing.fresh) };
  }

  async function file(name) {
    if (!source().run || !FILE_NAME.test(name)) throw new Error(`this run has no file called ${name}`);
    const response = await fetch(address(`runs/${drawing.run}/files/${name}`));
    if (!response.ok) throw new Error(`the server does not have ${name}. Run it again.`);
    return response.arrayBuffer();
  }

  async function mount() {
    if (!view.registered) throw new Error(`this tab has no widget called ${view.widget}`);
    const [script] = await Promise.all([
      import(address(`widgets/${view.widget}.js`)),
      view.styled && stylesheet(`widgets/${view.widget}.css`),
    ]);
    element.replaceChildren();
    return script.default(element, host);
  }

  async function catchUp(next) {
    const { data, run } = (drawing = next);
    const chunks = stream && stream.path === next.stream ? [...stream.chunks] : next.chunks;
    widget ??= await mount();
    const now = { data: JSON.stringify(data), chunks: chunks.map(textOf), run, dark: dark() };
    const sameRun = !followsRun || run === seen.run;
    const continues = sameRun && now.data === seen.data && seen.chunks.every((chunk, index) => chunk === now.chunks[index]);
    if (!continues) await widget.update(data);
    for (const chunk of chunks.slice(continues ? seen.chunks.length : 0)) await widget.append?.(chunk);
    if (now.dark !== seen.dark) await widget.retheme?.();
    seen = now;
  }

  function unmount() {
    widget?.destroy?.();
    widget = null;
    seen = { data: null, chunks: [], dark: dark() };
  }

  const draw = newestOnly(async () => {
    try {
      await catchUp(view);
      element.dataset.ready = "true";
    } catch (error) {
      unmount();
      element.replaceChildren(make("p", { class: "lp-notice lp-error" }, `This view cannot be drawn: ${error.message}`));
    }
  });

  /** Ask often at first, when a player has little in hand. */
  async function follow(followed) {
    for (let pause = FIRST_PAUSE_MS; stream === followed; pause = Math.min(1.3 * pause, LONGEST_PAUSE_MS)) {
      const more = await getJson(`${followed.path}/${followed.chunks.length}`).catch(() => []);
      if (stream === followed && more.length) {
        followed.chunks.push(...more);
        draw();
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  }

  const stopWatchingTheme = onThemeChange(() => view && draw());

  return {
    show(next) {
      view = next;
      if (!next.stream) stream = null;
      else if (stream?.path !== next.stream) follow((stream = { path: next.stream, chunks: [...next.chunks] }));
      return draw();
    },
    destroy() {
      stream = null;
      stopWatchingTheme();
      unmount();
    },
  };
}
