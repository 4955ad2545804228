// Draws one recorded pose of the tabletop on a canvas.
const [WIDTH, HEIGHT] = [760, 600];
const CAMERAS = {
  front: { eye: [0, -0.62, 0.44], at: [0, 0, 0.055], focal: 1230 },
  above: { eye: [0, -0.02, 1.5], at: [0, 0, 0], focal: 2450 },
};
const THEMES = {
  light: { back: "#e9edf3", table: "#fbf8f1", edge: "#cfc7b5", grid: "#e6e0d2", ink: "#1c2330" },
  dark: { back: "#10141d", table: "#566072", edge: "#333b4a", grid: "#646f83", ink: "#ffffff" },
};
const SIGNS = [-1, 1].flatMap((x) => [-1, 1].flatMap((y) => [-1, 1].map((z) => [x, y, z])));
const FACES = [[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]];
const [TABLE_X, TABLE_Y] = [0.225, 0.175];
const WRIST = 5;

const add = (a, b, times = 1) => a.map((value, i) => value + times * b[i]);
const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (a) => a.map((value) => value / Math.hypot(...a));
const middle = (points) => points.reduce((sum, point) => add(sum, point, 1 / points.length), [0, 0, 0]);

function turned(point, quaternion) {
  const [w, ...axis] = unit(quaternion);
  return add(point, cross(axis, add(cross(axis, point), point, w)), 2);
}

/** Each box's eight corners. A pose is the hand, two finger openings, and each block's place and quaternion. */
function solids(boxes, pose) {
  const hand = pose.slice(0, 3);
  const bodies = [pose.slice(5, 8), pose.slice(12, 15), add(hand, [-pose[3], 0, 0]), add(hand, [pose[4], 0, 0]), hand, hand];
  const turns = [pose.slice(8, 12), pose.slice(15, 19)];
  return boxes.map(({ half, offset, colour }, index) => {
    const corner = (signs) => turned(signs.map((sign, i) => sign * half[i] + offset[i]), turns[index] ?? [1, 0, 0, 0]);
    return { index, colour, corners: SIGNS.map((signs) => add(bodies[index], corner(signs))) };
  });
}

export function stage(canvas) {
  Object.assign(canvas, { width: WIDTH, height: HEIGHT });
  const pen = canvas.getContext("2d");
  let camera;

  function project(point) {
    const ahead = unit(add(camera.at, camera.eye, -1));
    const seen = add(point, camera.eye, -1);
    const scale = camera.focal / dot(seen, ahead);
    return [WIDTH / 2 + scale * seen[0], HEIGHT / 2 + scale * dot(seen, cross(ahead, [1, 0, 0]))];
  }

  function shape(points, { fill, stroke, width = 1.5, dash = [] }) {
    pen.beginPath();
    for (const point of points) pen.lineTo(...project(point));
    Object.assign(pen, { fillStyle: fill, strokeStyle: stroke, lineWidth: width, lineJoin: "round", lineCap: "round" });
    pen.setLineDash(dash);
    if (fill) pen.fill();
    if (stroke) pen.stroke();
  }

  function table(theme, plate, radius) {
    const top = [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([x, y]) => [x * TABLE_X, y * TABLE_Y, 0]);
    shape([top[0], top[1], add(top[1], [0, 0, -0.015]), add(top[0], [0, 0, -0.015])], { fill: theme.edge });
    shape(top, { fill: theme.table });
    for (let x = -0.2; x < TABLE_X; x += 0.04) shape([[x, -TABLE_Y, 0], [x, TABLE_Y, 0]], { stroke: theme.grid });
    for (let y = -0.16; y < TABLE_Y; y += 0.04) shape([[-TABLE_X, y, 0], [TABLE_X, y, 0]], { stroke: theme.grid });
    for (const [share, fill] of [[1, "#17854a"], [0.84, "#2fb56d"]]) {
      const rim = (_, i) => add([...plate, 0], [Math.cos((i * Math.PI) / 24), Math.sin((i * Math.PI) / 24), 0], share * radius);
      shape(Array.from({ length: 48 }, rim), { fill });
    }
  }

  function solid({ corners, colour }) {
    const centre = middle(corners);
    for (const face of FACES.map((indices) => indices.map((index) => corners[index]))) {
      const normal = unit(add(middle(face), centre, -1));
      if (dot(normal, add(camera.eye, face[0], -1)) <= 0) continue;
      const light = 0.78 + 0.3 * dot(normal, [-0.35, -0.25, 0.9]);
      const fill = `rgb(${colour.map((part) => Math.round(Number(part) * light))})`;
      shape([...face, face[0]], { fill, stroke: fill, width: 1 });
    }
  }

  function arrow(from, to, color) {
    const [[x0, y0], [x1, y1]] = [project(from), project(to)];
    const angle = Math.atan2(y1 - y0, x1 - x0);
    pen.setLineDash([]);
    for (const [strokeStyle, lineWidth] of [["#ffffff", 13], [color, 7]]) {
      Object.assign(pen, { strokeStyle, lineWidth }).beginPath();
      for (const [length, turn] of [[Math.hypot(x1 - x0, y1 - y0), 0], [18, 0.55], [18, -0.55]]) {
        pen.moveTo(x1, y1);
        pen.lineTo(x1 - length * Math.cos(angle + turn), y1 - length * Math.sin(angle + turn));
      }
      pen.stroke();
    }
  }

  /** `trails` are {points, color, dashed}, and `nudge` is {from, by, color}. */
  return function draw({ scene, plate, pose, trails = [], nudge, view, dark }) {
    camera = CAMERAS[view];
    const theme = THEMES[dark ? "dark" : "light"];
    Object.assign(pen, { fillStyle: theme.back }).fillRect(0, 0, WIDTH, HEIGHT);
    table(theme, plate, scene.plateRadius);
    const all = solids(scene.boxes, pose).filter(({ index }) => view === "front" || index !== WRIST);
    for (const { corners, index } of all) {
      const floor = FACES[4].map((corner) => add(middle(corners), add(corners[corner], middle(corners), -1), 1.15));
      if (index !== WRIST) shape(floor.map(([x, y]) => [x, y, 0]), { fill: "rgba(20, 24, 36, 0.16)" });
    }
    shape([pose.slice(0, 3), [pose[0], pose[1], 0]], { stroke: theme.ink, width: 1, dash: [3, 7] });
    const distance = ({ corners }) => Math.hypot(...add(middle(corners), camera.eye, -1));
    for (const box of all.sort((a, b) => distance(b) - distance(a))) {
      pen.globalAlpha = view === "above" && box.index === WRIST - 1 ? 0.4 : 1; // the palm would hide the block
      solid(box);
    }
    pen.globalAlpha = 0.85;
    for (const { points, color, dashed } of trails) shape(points, { stroke: color, width: 4, dash: dashed ? [2, 10] : [] });
    pen.globalAlpha = 1;
    if (nudge?.by.some(Boolean)) arrow(nudge.from, add(nudge.from, nudge.by, scene.delta), nudge.color);
  };
}
