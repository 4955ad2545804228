// Replies whose tokens are coloured by log p(token | right prompt) − log p(token | wrong one).
const FULL_COLOUR = 4; // nats
const [GAIN, LOSS] = ["0, 158, 115", "204, 121, 167"];

const signed = (nats) => `${nats < 0 ? "−" : "+"}${Math.abs(nats).toFixed(1)}`;
const gain = (token) => Number(token[1]) - Number(token[2]);
const total = (reply) => reply.tokens.reduce((sum, token) => sum + gain(token), 0);
const shown = (text) => String(text).replace(/\n+/g, " ↵ ") || " ∎";

function tint(nats) {
  const strength = Math.min(1, Math.abs(nats) / FULL_COLOUR) ** 0.7;
  return `rgba(${nats < 0 ? LOSS : GAIN}, ${(0.62 * strength).toFixed(3)})`;
}

function percent(logProbability) {
  const value = 100 * Math.exp(logProbability);
  return value < 0.001 ? "< 0.001%" : `${Number(value.toPrecision(2))}%`;
}

export default function mount(element, host) {
  const { make } = host;
  const part = (name, ...children) => make("div", { class: `information-${name}` }, ...children);
  const [picker, question, replies, lens] = [part("picker"), part("question"), part("replies"), part("lens")];
  picker.classList.add("lp-controls");
  lens.setAttribute("aria-live", "polite");
  element.append(make("div", { class: "information" }, picker, question, replies, lens));

  let examples = [];
  let chosen = 0;
  let drawn = "";

  function bar(name, share, text, color) {
    const fill = make("span", { class: "information-fill" });
    fill.style.width = `${100 * Math.min(1, Math.max(0, share))}%`;
    fill.style.background = color;
    const track = make("span", { class: "information-track" }, fill);
    return [make("span", {}, name), track, make("span", { class: "information-number" }, text)];
  }

  function inspect(node, token) {
    replies.querySelector(".information-current")?.classList.remove("information-current");
    node.classList.add("information-current");
    const names = examples[chosen].wrong
      ? ["after the right prompt", "after the wrong one"]
      : ["with the context", "without it"];
    const [nats, likelier] = [gain(token), Math.max(token[1], token[2])];
    const times = Number(Math.exp(Math.abs(nats)).toPrecision(2)).toLocaleString("en");
    const change = times === "1" ? "about as likely" : `${times} times ${nats < 0 ? "less likely" : "likelier"}`;
    const word = token[0] ? `“${shown(token[0]).trim() || "␣"}”` : "Ending here";
    lens.replaceChildren(
      part("reading", make("strong", {}, word), ` is ${change} ${names[0]}: ${signed(nats)} nats.`),
      part(
        "odds",
        ...bar(names[0], Math.exp(token[1] - likelier), percent(token[1]), `rgb(${GAIN})`),
        ...bar(names[1], Math.exp(token[2] - likelier), percent(token[2]), "var(--lp-muted)"),
      ),
    );
  }

  function drawReply(reply, reach) {
    const nodes = reply.tokens.map((token) => {
      const node = make("span", { class: "information-token" }, shown(token[0]));
      node.style.background = tint(gain(token));
      node.onpointerenter = node.onclick = () => inspect(node, token);
      return node;
    });
    const label = `${reply.label}'s reply. The arrow keys move along its tokens.`;
    const text = make("div", { class: "information-text", tabindex: 0, role: "group", "aria-label": label });
    text.append(...nodes, reply.cut ? " …" : "");
    text.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      const at = nodes.findIndex((node) => node.classList.contains("information-current"));
      nodes[Math.min(nodes.length - 1, Math.max(0, at + step))].click();
    };
    const color = /^#[0-9a-f]{6}$/i.test(reply.color) ? reply.color : "var(--lp-muted)";
    const name = make("span", {}, make("strong", {}, String(reply.label)));
    if (reply.verdict) name.append(make("span", { class: "information-verdict" }, String(reply.verdict)));
    const head = part("head", ...bar(name, total(reply) / reach, `${signed(total(reply))} nats`, color));
    const card = part("reply", head, text);
    card.style.borderLeftColor = color;
    return { card, nodes };
  }

  function draw() {
    const example = examples[chosen];
    picker.querySelectorAll("button").forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
    question.replaceChildren(
      example.context ? make("span", { class: "information-context" }, String(example.context)) : "",
      make("span", {}, String(example.prompt)),
      example.wrong ? part("wrong", `The wrong prompt: ${example.wrong}`) : "",
    );
    // One scale for all examples, so that bars can be compared between them.
    const reach = Math.max(1, ...examples.flatMap((each) => each.replies.map(total)));
    const cards = example.replies.map((reply) => drawReply(reply, reach));
    replies.replaceChildren(...cards.map(({ card }) => card));
    const tokens = example.replies.flatMap((reply) => reply.tokens);
    const strongest = tokens.reduce((best, token, at) => (gain(token) > gain(tokens[best]) ? at : best), 0);
    cards.flatMap(({ nodes }) => nodes)[strongest]?.click();
  }

  function choice(example, index) {
    const name = make("span", { class: "information-name" }, String(example.context || example.prompt));
    const button = make("button", { class: "lp-button", type: "button", title: `${example.prompt}` }, name);
    const [before, after] = example.replies;
    if (after) button.append(make("span", { class: "information-gain" }, signed(total(after) - total(before))));
    button.onclick = () => {
      chosen = index;
      draw();
    };
    return button;
  }

  return {
    update(data) {
      // Training sends the same replies many times. Leave the visitor's token where it is.
      if (drawn === (drawn = JSON.stringify(data))) return;
      examples = data.examples;
      chosen = chosen < examples.length ? chosen : 0;
      picker.replaceChildren(...(examples.length > 1 ? examples.map(choice) : []));
      const [before, after] = examples[0].replies;
      if (after && examples.length > 1) {
        picker.append(part("key", `Each number is ${after.label} minus ${before.label}, in nats.`));
      }
      draw();
    },
  };
}
