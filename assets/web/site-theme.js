// The static site's light or dark, set before the first paint. A choice lasts while the browser's tab does.
{
  const remembered = (choice) => {
    try {
      return choice ? sessionStorage.setItem("lp-theme", choice) : sessionStorage.getItem("lp-theme");
    } catch {
      return null; // a frame on another site may have no storage
    }
  };
  const chosen = new URLSearchParams(location.search).get("__theme") ?? remembered();
  if (chosen) remembered(chosen);
  const bySystem = chosen !== "light" && matchMedia("(prefers-color-scheme: dark)").matches;
  document.body.classList.toggle("dark", chosen === "dark" || bySystem);
  window.toggleTheme = () => remembered(document.body.classList.toggle("dark") ? "dark" : "light");
}
