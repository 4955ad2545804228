// Policies as points in a polygon with one corner for each response. For three responses it is the simplex.
const [WIDTH, HEIGHT] = [420, 384];
const LEAST_CHANCE = 0.01;

function svg(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function cornersOf(count) {
  if (count === 2) return [[30, HEIGHT / 2], [WIDTH - 30, HEIGHT / 2]];
  const [radius, middle] = count === 3 ? [220, 246] : [162, HEIGHT / 2];
  return Array.from({ length: count }, (_, index) => {
    const angle = (2 * Math.PI * index) / count;
    return [WIDTH / 2 + radius * Math.sin(angle), middle - radius * Math.cos(angle)];
  });
}

export default function policyMap(onMoveReference) {
  const [ground, lines, marks] = [svg("g"), svg("g"), svg("g")];
  const handle = svg(
    "g",
    { class: "simplex-reference" },
    svg("circle", { r: 24, fill: "transparent" }),
    svg("circle", { r: 11, class: "simplex-knob" }),
    svg("text", { y: 4 }, "μ"),
  );
  const hint = svg("text", { x: 2, y: 14, class: "simplex-tip" });
  const label = "The paths of RSPO and SPPO among the policies";
  const element = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label, "data-shortcut": "" }, ground, lines, marks, hint, handle);
  let [run, corners, draggable] = [null, [], false];

  const place = (policy) => [0, 1].map((axis) => corners.reduce((sum, corner, i) => sum + policy[i] * corner[axis], 0));
  const points = (policies) => policies.map((policy) => place(policy).map((value) => value.toFixed(1))).join(" ");
  const at = (policy) => `translate(${place(policy)})`;

  /** An arrow beside each side points to the neighbour that wins. */
  function arrow(i, j, chance) {
    const [from, to] = chance > 0.5 ? [corners[j], corners[i]] : [corners[i], corners[j]];
    const turn = (180 / Math.PI) * Math.atan2(to[1] - from[1], to[0] - from[0]);
    const size = Math.sqrt(2 * Math.abs(chance - 0.5));
    const middle = `${(from[0] + to[0]) / 2},${(from[1] + to[1]) / 2}`;
    const transform = `translate(${middle}) rotate(${turn}) translate(0,${chance > 0.5 ? 12 : -12}) scale(${size})`;
    return svg("path", { d: "M-22,-2H6V-8L22,0L6,8V2H-22Z", class: "simplex-arrow", transform });
  }

  function name(text, [x, y]) {
    const side = Math.abs(x - WIDTH / 2) < 1 ? "middle" : x < WIDTH / 2 ? "start" : "end";
    const shown = text.length > 14 ? `${text.slice(0, 13)}…` : text;
    const across = x + { middle: 0, start: -16, end: 16 }[side];
    const position = { x: across, y: y < HEIGHT / 2 + 1 ? y - 10 : y + 20, "text-anchor": side };
    return svg("text", { ...position, class: "simplex-corner" }, shown, svg("title", {}, text));
  }

  /** Barycentric coordinates of the pointer, kept inside the triangle. */
  function drag(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(element.getScreenCTM().inverse());
    const areas = corners.map((_, i) => {
      const [a, b] = [corners[(i + 1) % 3], corners[(i + 2) % 3]];
      return (a[0] - x) * (b[1] - y) - (b[0] - x) * (a[1] - y);
    });
    const shares = (values) => values.map((value) => value / (values[0] + values[1] + values[2]));
    onMoveReference(shares(shares(areas).map((share) => Math.max(share, LEAST_CHANCE))));
  }

  handle.onpointerdown = (event) => draggable && handle.setPointerCapture(event.pointerId);
  handle.onpointermove = (event) => handle.hasPointerCapture(event.pointerId) && drag(event);
  handle.addEventListener("touchstart", (event) => draggable && event.preventDefault(), { passive: false });

  return {
    element,
    showGame(newRun, { matrix, reference }) {
      run = newRun;
      corners = cornersOf(run.names.length);
      draggable = run.editable && corners.length === 3;
      const sides = corners.map((_, i) => [i, (i + 1) % corners.length]).filter((side) => Math.max(...side) < matrix.length);
      if (corners.length === 2) sides.pop();
      ground.replaceChildren(
        svg("polygon", { points: corners.join(" "), class: "simplex-ground" }),
        ...sides.map(([i, j]) => arrow(i, j, matrix[i][j])),
        ...corners.map((corner, i) => name(run.names[i], corner)),
        svg("polyline", { points: points(run.sweep), class: "simplex-sweep" }),
      );
      marks.replaceChildren(
        svg("path", { d: "M-6,-6L6,6M-6,6L6,-6", stroke: run.colors.sppo, "stroke-width": 3, transform: at(run.goals.sppo) }),
        svg("circle", { r: 9, fill: "none", stroke: run.colors.rspo, "stroke-width": 2, transform: at(run.goals.rspo) }),
      );
      handle.setAttribute("transform", at(reference));
      handle.classList.toggle("simplex-draggable", draggable);
      hint.textContent = draggable ? "Drag μ. Arrows point to the winner." : "";
    },
    showStep(step) {
      lines.replaceChildren(
        ...["sppo", "rspo"].flatMap((arm) => [
          svg("polyline", { points: points(run.paths[arm].slice(0, step + 1)), stroke: run.colors[arm], class: `simplex-path simplex-${arm}` }),
          svg("circle", { r: 5.5, fill: run.colors[arm], class: "simplex-head", transform: at(run.paths[arm][step]) }),
        ]),
      );
    },
  };
}
