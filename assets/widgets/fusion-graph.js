// The graph of clients. Each is a stack of layers, and copied layers travel along the edges.
export const AVERAGED = -1;
const SIZE = 360;
const RADIUS = 146;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Draws one round into `box`. With `travel` milliseconds, the copies glide from their source.
export function drawGraph(box, frame, { layer, client, travel, choose }) {
  const { names, edges, layers, source } = frame;
  const nodeRadius = Math.min(21, (2.4 * RADIUS) / names.length);
  const places = names.map((_, i) => {
    const angle = (2 * Math.PI * i) / names.length;
    return [SIZE / 2 + RADIUS * Math.sin(angle), SIZE / 2 - RADIUS * Math.cos(angle)];
  });
  // The point `back` pixels short of `to`'s rim, in the right-hand lane of the edge.
  const short = (from, to, back, lane = 3.5) => {
    const [dx, dy] = [places[to][0] - places[from][0], places[to][1] - places[from][1]];
    const length = Math.hypot(dx, dy);
    const along = 1 - (nodeRadius + back(length - 2 * nodeRadius)) / length;
    return [places[from][0] + along * dx - (lane * dy) / length, places[from][1] + along * dy + (lane * dx) / length];
  };
  const line = ([x1, y1], [x2, y2], kind) => svg("line", { x1, y1, x2, y2, class: kind });
  const dim = (i) => (client !== null && i !== client ? " fusion-dim" : "");
  const averages = (i) => source(layer, i) === AVERAGED && (client === null || client === i);

  const links = edges.map(([a, b]) =>
    line(places[a], places[b], averages(a) || averages(b) ? "fusion-edge fusion-blended" : "fusion-edge"),
  );
  const [arrows, others, followed] = [[], [], []];
  layers.forEach((_, l) => {
    names.forEach((_, to) => {
      const from = source(l, to);
      if (from === AVERAGED || from === to || !places[from]) return;
      const start = short(from, to, (free) => free);
      const rest = l === layer ? (free) => Math.min(9, free / 2) : (free) => free * (0.2 + (0.65 * l) / layers.length);
      const end = short(from, to, rest);
      const turn = (Math.atan2(end[1] - start[1], end[0] - start[0]) * 180) / Math.PI;
      const pose = ([x, y]) => `translate(${x}px, ${y}px) rotate(${turn}deg)`;
      const shape = l === layer ? "M-7-6L8 0L-7 6L-4 0Z" : "M-1.5-3.5h3v7h-3Z";
      const packet = svg("path", { d: shape, class: (l === layer ? "fusion-packet" : "fusion-other") + dim(to) });
      packet.style.transform = pose(end);
      if (travel) packet.animate({ transform: [pose(start), pose(end)] }, { duration: travel, easing: "ease-out" });
      (l === layer ? followed : others).push(packet);
      if (l === layer) arrows.push(line(start, end, `fusion-arrow${dim(to)}`));
    });
  });

  const step = (1.4 * nodeRadius) / layers.length;
  const nodes = names.map((name, i) => {
    const [x, y] = places[i];
    const bars = layers.map((_, l) => {
      const width = nodeRadius * (l === layer ? 1.35 : 0.85);
      const kind = source(l, i) === AVERAGED ? "fusion-averaged" : "fusion-exchanged";
      return svg("rect", { x: x - width / 2, y: y - 0.7 * nodeRadius + l * step, width, height: 0.75 * step, class: kind });
    });
    const outwards = (value) => SIZE / 2 + ((value - SIZE / 2) * (RADIUS + nodeRadius + 9)) / RADIUS;
    const node = svg(
      "g",
      { class: i === client ? "fusion-node fusion-chosen" : "fusion-node" },
      svg("title", {}, name),
      svg("circle", { cx: x, cy: y, r: nodeRadius }),
      ...bars,
      svg("text", { x: outwards(x), y: outwards(y) }, String(i + 1)),
    );
    node.onpointerdown = () => choose(i);
    return node;
  });
  const label = `${names.length} clients. ${followed.length} copy ${layers[layer]} from a neighbour.`;
  const attributes = { viewBox: `-6 -6 ${SIZE + 12} ${SIZE + 12}`, role: "img", "aria-label": label };
  box.replaceChildren(svg("svg", attributes, ...links, ...arrows, ...others, ...nodes, ...followed));
}
