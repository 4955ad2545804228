// A blind quiz, one question at a time. The solutions come only with the run that the answers start.
const LARGEST_SEED = 2 ** 31 - 1;

export default function mount(element, { make, run }) {
  const part = (name, ...children) => make("div", { class: `quiz-${name}` }, ...children);
  const button = (text, onclick, more = {}) => make("button", { class: "lp-button", type: "button", onclick, ...more }, text);
  const [scores, steps, question, actions] = ["scores", "steps", "question", "actions"].map((name) => part(name));
  const said = make("p", { class: "quiz-said", role: "status" });
  element.append(make("div", { class: "quiz" }, scores, steps, question, actions, said));

  let data = { questions: [], choices: [] };
  let [at, answers] = [0, []];
  const choiceName = (index) => String(data.choices[index] ?? "No valid answer");

  function go(index, focus) {
    at = index;
    draw();
    element.querySelector(focus)?.focus({ preventScroll: true });
  }

  function choose(index) {
    answers[at] = index;
    const open = [...answers.keys()].filter((number) => answers[number] === null);
    go(open.find((number) => number > at) ?? open[0] ?? at, open.length ? ".quiz-ask" : ".quiz-actions button");
  }

  function step(_, index) {
    const solution = data.solutions?.[index];
    const state = solution ? (solution.chosen === solution.right ? "right" : "wrong") : answers[index] === null ? "open" : "answered";
    const text = `${index + 1}${{ right: " ✓", wrong: " ✕", answered: " ●", open: "" }[state]}`;
    const more = { "aria-pressed": index === at, "aria-label": `Question ${index + 1}: ${state}`, "data-state": state };
    return button(text, () => go(index, '.quiz-steps [aria-pressed="true"]'), more);
  }

  function verdicts({ right, chosen, why, others }) {
    const line = ([name, choice]) =>
      make("li", { "data-state": choice === right ? "right" : "wrong" }, `${choice === right ? "✓" : "✕"} ${name}: ${choiceName(choice)}`);
    return part(
      "solution",
      make("p", {}, make("strong", {}, `Right answer: ${choiceName(right)}. `), String(why)),
      make("ul", {}, [["You", chosen], ...others].map(line)),
    );
  }

  function score([name, count]) {
    const bar = make("span");
    bar.style.width = `${(100 * Number(count)) / data.questions.length}%`;
    return [part("name", String(name)), part("bar", bar), part("count", `${count} of ${data.questions.length}`)];
  }

  function draw() {
    const { ask, exhibits, picture } = data.questions[at];
    const choice = (_, index) => button(choiceName(index), () => choose(index), { "aria-pressed": answers[at] === index });
    const exhibit = ([heading, text]) => part("exhibit", make("strong", {}, String(heading)), String(text));
    scores.replaceChildren(...(data.counts ?? []).flatMap(score));
    steps.replaceChildren(...data.questions.map(step));
    question.replaceChildren(
      make("p", { class: "quiz-ask", tabindex: -1 }, `${at + 1}. ${ask}`),
      part(
        "evidence",
        picture && make("img", { src: `data:image/png;base64,${picture.png}`, alt: String(picture.label) }),
        part("exhibits", exhibits.map(exhibit)),
      ),
      data.solutions ? verdicts(data.solutions[at]) : part("choices", data.choices.map(choice)),
    );
    const left = answers.filter((answer) => answer === null).length;
    const letters = answers.map((answer) => String.fromCharCode(65 + answer)).join("");
    actions.replaceChildren(
      data.solutions
        ? button("Deal new questions", () => run({ answers: "", seed: (Number(data.seed) + 1) % LARGEST_SEED }))
        : button("Show my score", () => run({ answers: `${data.deal}:${letters}`, seed: data.seed }), { disabled: left > 0 }),
    );
    said.textContent = data.solutions ? "" : left ? `${left} to go. The answers stay hidden until you finish.` : "All answered.";
  }

  return {
    update(next) {
      const blank = next.deal !== data.deal || data.solutions;
      if (blank) answers = next.questions.map(() => null);
      if (blank || next.solutions) at = 0;
      data = next;
      draw();
    },
  };
}
