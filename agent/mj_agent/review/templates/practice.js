// The costliest mistakes as problems. Nothing of the answer is shown until a move is chosen.

const problems = JSON.parse(byId("problems").textContent);
const answers = new Map();
const isRight = (move) => move.verdict !== "mistake";
let current = 0;

// In the order of the tiles, since that of the moves would give the answer away.
function choices(decision, answer) {
  const key = ({ choice, tiles }) => (choice === "discard" ? "" : "~") + choice + tiles.map(sortKey).join();
  const moves = decision.moves.toSorted((a, b) => (key(a) < key(b) ? -1 : 1));
  const button = (move) => make("button", { onclick: () => answer(decision.moves.indexOf(move)) }, moveLabel(move));
  return make("div", { class: "choices" }, moves.map(button));
}

function show(chosen = answers.get(current)) {
  const { round, seat, decision, page, address } = problems[current];
  const answer = (index) => {
    if (!answers.has(current)) answers.set(current, index);
    show(index);
  };
  let marks;
  if (chosen === undefined) {
    fill(byId("verdict"), make("p", { class: "headline" }, make("span", { class: "badge" }, "What would you do?")), choices(decision, answer));
    fill(byId("details"), make("p", { class: "note" }, decision.standings));
    const discardOf = (name) => decision.moves.findIndex((move) => move.choice === "discard" && move.tiles[0] === name);
    marks = { choose: (name) => discardOf(name) >= 0 && answer(discardOf(name)) };
  } else {
    marks = showDecision(decision, chosen, chosen === answers.get(current) ? "You chose" : "If", answer);
  }
  drawTable(tableAfter(round, round.steps.length), seat, marks);
  const right = [...answers].filter(([number, index]) => isRight(problems[number].decision.moves[index]));
  byId("score").textContent = answers.size ? `${right.length} of ${answers.size} right` : "";
  byId("number").textContent = current + 1;
  byId("moment").textContent = `${roundName(round)}, turn ${decision.turn}`;
  byId("game").href = `${encodeURIComponent(page)}#${address}`;
  byId("previous").setAttribute("aria-disabled", current === 0);
  byId("next").setAttribute("aria-disabled", current === problems.length - 1);
}

function followAddress() {
  const number = parseInt(location.hash.slice(1), 10) - 1;
  current = number in problems ? number : 0;
  show();
}

const step = (way) => () => current + way in problems && location.assign(`#${current + way + 1}`);
byId("previous").onclick = () => void step(-1)();
byId("next").onclick = () => void step(1)();
onKeys({ arrowleft: step(-1), arrowright: step(1) });
addEventListener("hashchange", followAddress);
followAddress();
