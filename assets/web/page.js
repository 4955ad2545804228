// What every script on the page needs: elements, addresses, the theme and plotly.js.

/** An address under /livepaper/, wherever the app is mounted. In a notebook, the report carries its files. */
export const address = (path) => (globalThis.livepaperFiles ? (livepaperFiles[path] ?? "about:invalid") : new URL(`../${path}`, import.meta.url).href);

/** An element. String children become text, never markup. `on…` attributes are listeners. */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true && !name.startsWith("aria-")) element.setAttribute(name, "");
    else if ((value !== false || name.startsWith("aria-")) && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false && child !== ""));
  return element;
}

/** Scroll to a part of the page, and take the keyboard's focus along. */
export function jumpTo(element) {
  element?.setAttribute("tabindex", -1);
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ behavior: matchMedia("(prefers-reduced-motion)").matches ? "auto" : "smooth" });
}

export async function getJson(path) {
  const response = await fetch(address(path));
  if (!response.ok) throw new Error("The server no longer has this run. Reload the page, or run it again.");
  return response.json();
}

const loading = new Map();

/** Add a script or stylesheet to the page, once. */
export function load(tag, attributes) {
  const key = attributes.src ?? attributes.href;
  if (!loading.has(key)) {
    const loaded = new Promise((resolve, reject) => {
      const onerror = () => {
        loading.delete(key);
        reject(new Error("The page lost its server. Reload it."));
      };
      document.head.append(make(tag, { ...attributes, onload: resolve, onerror }));
    });
    loading.set(key, loaded);
  }
  return loading.get(key);
}

export const stylesheet = (path) => load("link", { rel: "stylesheet", href: address(path) });

let library;
export async function plotly() {
  await load("script", { src: address("plotly.min.js") });
  return (library ??= window.Plotly);
}

const templates = await getJson("templates.json");
export const dark = () => document.body.classList.contains("dark");
export const template = (isDark = dark()) => structuredClone(templates[isDark ? "dark" : "light"]);

/** Call `listener` when the page turns light or dark. Returns a function that stops it. */
export function onThemeChange(listener) {
  let wasDark = dark();
  const observer = new MutationObserver(() => {
    if (wasDark === dark()) return;
    wasDark = dark();
    listener();
  });
  observer.observe(document.body, { attributeFilter: ["class"] });
  return () => observer.disconnect();
}

/** Wrap an async `draw` so that calls never overlap, and only the newest waiting one runs. */
export function newestOnly(draw) {
  let waiting = null;
  let running = null;
  return (...values) => {
    waiting = values;
    running ??= (async () => {
      await null;
      try {
        while (waiting) {
          const next = waiting;
          waiting = null;
          await draw(...next);
        }
      } finally {
        running = null;
      }
    })();
    return running;
  };
}
