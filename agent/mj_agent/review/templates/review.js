// Moving through a game. A frame is the table after a step, a round's end, or the final standings.

const review = JSON.parse(byId("review").textContent);
const names = review.names.map((name, seat) => name || msg("Seat {number}", { number: seat }));
const frames = review.rounds.flatMap((round, number) => {
  const steps = [...round.steps.map((_, index) => index + 1), ...(round.ends.length ? ["end"] : [])];
  return steps.map((step) => ({ round, step, address: `${number + 1}.${step}` }));
});
frames.push({ round: frames.at(-1).round, step: "final", address: "final" });
frames.forEach((frame, index) => (frame.index = index));
const frameAt = new Map(frames.map((frame) => [frame.address, frame]));
for (const decision of review.decisions) {
  const frame = frameAt.get(`${decision.round + 1}.${decision.step}`);
  frame.decision = decision;
  frameAt.set(`e${decision.event}`, frame); // as a dataset's index names it
}

const playedIn = (decision) => decision.moves[decision.played];
const isMistake = ({ decision }) => decision && playedIn(decision).verdict === "mistake";
const isStart = (frame) => frame.step === 1 || frame.step === "final";
const mistakes = frames.filter(isMistake).sort((a, b) => playedIn(b.decision).cost - playedIn(a.decision).cost);
const opening = mistakes[0] ?? frames[0];
let current = opening;
let compared;
let isStepping = false;
let moveCursor;

function momentOf({ round, step, decision }) {
  if (step === "final") return msg("The end of the game");
  if (step === "end") return msg("{round}, the end", { round: roundName(round) });
  return decision ? turnName(round, decision.turn) : roundName(round);
}

function show(frame, chosen = frame.decision?.played) {
  [current, compared] = [frame, chosen];
  const { round, step, decision } = frame;
  const isOver = typeof step === "string";
  const table = tableAfter(round, isOver ? round.steps.length : step);
  const ends = isOver ? round.ends : [];
  const shown = (seat) => seat === review.seat || byId("reveal").checked || ends.some((end) => end.winner === seat || end.tenpai.includes(seat));
  const shouts = Object.fromEntries(ends.filter((end) => end.winner >= 0).map((end) => [end.winner, msg(end.ending)]));
  const word = table.last.riichi ? "riichi" : table.last.do.split(" ").at(-1);
  if (!isOver && word !== "draw" && word !== "discard") shouts[table.last.seat] = capital(msg(word));

  let marks = {};
  if (decision) {
    const lead = chosen === decision.played ? (move) => msg("You played {move}", { move }) : undefined;
    marks = showDecision(decision, chosen, (index) => show(frame, index), lead);
  } else {
    const story =
      step === "final" ? finalStandings(review.final, names, review.seat)
      : step === "end" ? roundEnd(table, names, review.seat)
      : headline("", "", stepSentence(table.last, names[table.last.seat], shown(table.last.seat)));
    fill(byId("verdict"), story);
    fill(byId("details"));
  }
  if (isOver) Object.assign(table, { scores: step === "end" ? round.after : review.final.scores, sticks: Object.keys(shouts).length ? 0 : table.sticks });
  drawTable(table, review.seat, { names, shown, shouts, ...marks });
  byId("moment").textContent = momentOf(frame);
  byId("round").value = frames.findLast((each) => isStart(each) && each.index <= frame.index).address;
  for (const [id, target] of Object.entries(BUTTONS)) byId(id).setAttribute("aria-disabled", !target());
  for (const link of byId("mistakes").querySelectorAll("a")) link.setAttribute("aria-current", link.hash === `#${frame.address}`);
  moveCursor(frame);
}

// A run of single steps is one entry of the history, so that Back need not undo each.
function go(frame, isStep = false) {
  if (!frame || frame === current) return;
  history[isStep && isStepping ? "replaceState" : "pushState"](null, "", `#${frame.address}`);
  isStepping = isStep;
  show(frame);
}

function followAddress() {
  isStepping = false;
  show(frameAt.get(location.hash.slice(1)) ?? opening);
}

const after = (test) => () => frames.find((frame) => frame.index > current.index && test(frame));
const before = (test) => () => frames.findLast((frame) => frame.index < current.index && test(frame));
const BUTTONS = {
  previous: before(() => true),
  next: after(() => true),
  "previous-decision": before((frame) => frame.decision || typeof frame.step === "string"),
  "next-decision": after((frame) => frame.decision || typeof frame.step === "string"),
  "previous-mistake": before(isMistake),
  "next-mistake": after(isMistake),
};
const press = (id) => () => go(BUTTONS[id](), id === "previous" || id === "next");
for (const id in BUTTONS) byId(id).onclick = press(id);
onKeys({
  arrowleft: press("previous"),
  arrowright: press("next"),
  arrowup: press("previous-decision"),
  arrowdown: press("next-decision"),
  p: press("previous-mistake"),
  n: press("next-mistake"),
  pageup: () => go(before(isStart)()),
  pagedown: () => go(after(isStart)()),
  home: () => go(frames[0]),
  end: () => go(frames.at(-1)),
  h: () => byId("reveal").click(),
});

let touchedAt;
byId("table").onpointerdown = (touch) => (touchedAt = touch.clientX);
byId("table").onpointerup = (touch) => {
  const swipe = touch.clientX - touchedAt;
  if (touch.pointerType === "touch" && Math.abs(swipe) > 40) press(swipe < 0 ? "next" : "previous")();
};

const mistakeItem = (frame) =>
  make(
    "li",
    {},
    make(
      "a",
      { href: `#${frame.address}`, onclick: () => scrollTo(0, 0) },
      make("span", { class: "when" }, momentOf(frame)),
      moveLabel(playedIn(frame.decision)),
      arrowTo(frame.decision.moves[0]),
      make("span", { class: "note wide" }, msg(frame.decision.leak)),
      make("b", {}, playedIn(frame.decision).cost.toFixed(3)),
    ),
  );
fill(byId("mistakes"), mistakes.length ? mistakes.map(mistakeItem) : make("li", {}, msg("None.")));
fill(byId("round"), frames.filter(isStart).map((frame) => make("option", { value: frame.address }, frame.step === 1 ? roundName(frame.round) : msg("Result"))));
byId("round").onchange = () => go(frameAt.get(byId("round").value));
byId("reveal").onchange = () => show(current, compared);
byId("reveal").disabled = byId("reveal").parentNode.hidden = review.rounds[0].hands.flat().includes("back");

moveCursor = drawChart(frames, review, go);
byId("chart").addEventListener("click", () => scrollTo(0, 0));
addEventListener("resize", () => (moveCursor = drawChart(frames, review, go))(current));
addEventListener("hashchange", followAddress);
followAddress();
history.replaceState(null, "", `#${current.address}`);
