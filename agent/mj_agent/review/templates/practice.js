// Problems in short sets. Nothing of an answer is shown until a move is chosen.

const problems = new Map(JSON.parse(byId("problems").textContent).map((problem) => [problem.id, problem]));
const GRADES = {
  best: ["✓", msg("Right")],
  unclear: ["≈", msg("Not wrong")],
  mistake: ["✗", msg("Wrong")],
  unknown: ["?", msg("Not counted")],
};
const ofLeak = (leak) => [...problems.values()].filter(({ decision }) => !leak || decision.teaches === leak);
const LEAKS = [...new Set(ofLeak().map(({ decision }) => decision.teaches))];
const nameOf = (move) => [move.choice, ...move.tiles].join(" ");
const isPassed = (grade) => grade === "best" || grade === "unclear";
let leak;
// Its `turns` have a problem's `id`, the `answer`, and whether it is posed `again`. Past the last comes the score.
let set;

// A browser may refuse to store anything. Progress then lasts as long as the page.
const unsaved = new Map();
function load(key) {
  try {
    return unsaved.get(key) ?? JSON.parse(localStorage.getItem(`mjforge ${key}`));
  } catch {
    return null;
  }
}
function save(key, value) {
  try {
    localStorage.setItem(`mjforge ${key}`, JSON.stringify(value));
  } catch {
    unsaved.set(key, value);
  }
}
const setKey = () => `${location.pathname}#${leak}`;

// The missed problems, then new ones, then those that were passed longest ago.
function newSet(size = 10) {
  const due = ({ id }) => (load(id)?.grade === "mistake" ? -1 : (load(id)?.time ?? 0));
  const ids = ofLeak(leak).sort((a, b) => due(a) - due(b)).slice(0, size).map(({ id }) => id);
  return { at: 0, turns: ids.sort().map((id) => ({ id })) }; // ids are hashes, so the order tells nothing
}

function moveOf({ id, answer }) {
  return problems.get(id).decision.moves.find((move) => nameOf(move) === answer);
}

function gradeOf(move) {
  if (!move?.playouts) return "unknown";
  return move.verdict === "style" ? "best" : move.verdict;
}

function answer(turn, move) {
  turn.answer = nameOf(move);
  if (turn.again) return;
  save(turn.id, { grade: gradeOf(move), time: Date.now() });
  if (gradeOf(move) === "mistake") set.turns.push({ id: turn.id, again: true });
}

// In the order of the tiles, since that of the moves would give the answer away.
function pose(decision, choose) {
  const key = ({ choice, tiles }) => (choice === "discard" ? "" : "~") + choice + tiles.map(sortKey).join();
  const moves = decision.moves.toSorted((a, b) => (key(a) < key(b) ? -1 : 1));
  const button = (move) => make("button", { onclick: () => choose(decision.moves.indexOf(move)) }, moveLabel(move));
  fill(byId("verdict"), headline("", msg("What would you do?")), make("div", { class: "choices" }, moves.map(button)));
  fill(byId("details"), make("p", { class: "note" }, said(decision.standings)));
  return { choose: chooser(decision, choose) };
}

function explain(decision, turn, chosen, choose) {
  const [own, grade] = [decision.moves[chosen] === moveOf(turn), gradeOf(moveOf(turn))];
  const move = moveLabel(decision.moves[decision.played]);
  const remarks = [
    decision.played ? msg("In the game you played {move}, which was a mistake.", { move }) : msg("In the game you played {move}, and were right.", { move }),
    own && grade === "unclear" && msg("The playouts cannot tell your answer from the best."),
    own && grade === "unknown" && msg("Your answer was not played out. A review with more time would judge it."),
    own && grade === "mistake" && msg("This problem will come back."),
  ];
  const lead = own ? (move) => msg("You chose {move}", { move }) : undefined;
  const marks = showDecision(decision, chosen, choose, lead, own ? [grade, GRADES[grade]] : undefined);
  byId("verdict").firstChild.after(make("p", { id: "history" }, remarks.filter(Boolean).reduce((sentence, next) => msg("{sentence} {next}", { sentence, next }))));
  return marks;
}

function showProblem(turn, chosen) {
  const { round, seat, decision, page } = problems.get(turn.id);
  const choose = (index) => {
    if (!moveOf(turn)) answer(turn, decision.moves[index]);
    show(index);
  };
  const marks = moveOf(turn) ? explain(decision, turn, chosen ?? decision.moves.indexOf(moveOf(turn)), choose) : pose(decision, choose);
  drawTable(tableAfter(round, round.steps.length), seat, marks);
  byId("moment").textContent = turnName(round, decision.turn);
  byId("game").href = `${encodeURIComponent(page)}#${decision.round + 1}.${decision.step}`;
}

function showScore(turns, score) {
  const item = (turn) => {
    const { round, decision } = problems.get(turn.id);
    const grade = gradeOf(moveOf(turn));
    const parts = [
      make("span", { class: "sign", role: "img", "aria-label": GRADES[grade][1] }, GRADES[grade][0]),
      make("span", { class: "when" }, turnName(round, decision.turn)),
      moveOf(turn) && [moveLabel(moveOf(turn)), moveOf(turn) !== decision.moves[0] && arrowTo(decision.moves[0])],
    ];
    return make("li", { class: grade }, make("button", { onclick: () => go(set.turns.indexOf(turn)) }, parts));
  };
  const row = (kind) => {
    const grades = ofLeak(kind).map(({ id }) => load(id)?.grade);
    const counts = [grades.filter(isPassed).length, grades.filter((grade) => grade === "mistake").length, grades.length];
    return { cells: [make("a", { href: `#${kind}` }, capital(msg(kind))), ...counts.map(String)] };
  };
  fill(byId("moment"));
  fill(byId("verdict"), headline("", score), make("ol", { class: "moments" }, turns.map(item)));
  fill(byId("details"), scoreTable([msg("All your practice"), msg("Solved"), msg("Missed"), msg("Problems")], LEAKS.map(row)));
}

function show(chosen) {
  const turn = set.turns[set.at];
  const firsts = set.turns.filter(({ again }) => !again);
  const grades = firsts.map((each) => gradeOf(moveOf(each))).filter((grade) => grade !== "unknown");
  const score = msg("{right} of {count} right", { right: grades.filter(isPassed).length, count: grades.length });
  document.querySelector("main").classList.toggle("over", !turn);
  if (turn) showProblem(turn, chosen);
  else showScore(firsts, score);
  byId("score").textContent = turn && grades.length ? score : "";
  byId("number").textContent =
    !turn ? msg("Your score")
    : turn.again ? msg("Once more")
    : msg("Problem {number} of {count}", { number: set.at + 1, count: firsts.length });
  byId("game").hidden = !(turn && moveOf(turn));
  byId("previous").setAttribute("aria-disabled", !set.at);
  byId("next").textContent = `${!turn ? msg("Next set") : moveOf(turn) ? msg("Next") : msg("Skip")} →`;
  byId("next").classList.toggle("primary", !turn || !!moveOf(turn));
  save(setKey(), set);
}

function go(at) {
  if (at > set.turns.length) set = newSet();
  else set.at = Math.max(at, 0);
  show();
  byId("panel").scrollTop = 0;
}

// A new review of the folder may have taken some of a saved set's problems away.
function followAddress() {
  byId("leak").value = leak = LEAKS.find((kind) => `#${kind}` === location.hash) ?? "";
  const { turns = [], at = 0 } = load(setKey()) ?? {};
  const isKept = ({ id }) => problems.has(id);
  set = turns.some(isKept) ? { turns: turns.filter(isKept), at: turns.slice(0, at).filter(isKept).length } : newSet();
  show();
}

fill(byId("leak"), ["", ...LEAKS].map((kind) => make("option", { value: kind }, kind ? capital(msg(kind)) : msg("All leaks"))));
byId("leak").onchange = () => location.assign(`#${byId("leak").value}`);
byId("previous").onclick = () => go(set.at - 1);
byId("next").onclick = () => go(set.at + 1);
onKeys({ arrowleft: byId("previous").onclick, arrowright: byId("next").onclick });
addEventListener("hashchange", followAddress);
followAddress();
