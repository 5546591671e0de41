// Everything beside the table, and moving through the game.

const byId = (id) => document.getElementById(id);
const review = JSON.parse(byId("review").textContent);
const { decisions } = review;
const names = review.names.map((name, seat) => name || `Seat ${seat}`);
const indices = [...decisions.keys()];
const gaps = indices.filter((i) => decisions[i].played > 0).sort((a, b) => decisions[b].gap - decisions[a].gap);
const roundStarts = indices.filter((i) => i === 0 || decisions[i - 1].round !== decisions[i].round);
const PLACES = ["1st", "2nd", "3rd", "4th"].slice(0, names.length);
const CHART = { left: 44, top: 8, width: 428, height: 184 };
const MOVES_SHOWN = 8;
let current = 0;

const roundName = ({ table }) => table.round + (table.honba ? `-${table.honba}` : "");
const icon = (name) =>
  make("svg", { class: "icon", viewBox: "0 0 60 80", role: "img", "aria-label": name }, make("use", { href: `#tile-${name}` }));

function moveLabel(move, decision) {
  const [word, position] = move.choice.split("_");
  let tiles = move.tile ? [move.tile] : [];
  if (word === "pon") tiles = [decision.offered];
  if (word === "chi") {
    const [rank, suit] = kindOf(decision.offered);
    const first = rank - ["low", "middle", "high"].indexOf(position);
    tiles = [0, 1, 2].map((step) => `${first + step}${suit}`);
  }
  return make("span", { class: "move" }, word !== "discard" && word, tiles.map(icon));
}

function moveRow(move, index, decision) {
  const risk = move.risk === undefined ? "" : `${(100 * move.risk).toFixed(1)}%`;
  return make(
    "tr",
    { class: index === decision.played ? "played" : "" },
    make("td", {}, moveLabel(move, decision), index === decision.played && make("small", {}, "played")),
    make("td", { class: "bar" }, make("div", { style: `width:${100 * move.chance}%` })),
    make("td", {}, percent(move.chance)),
    make("td", {}, move.shanten === 0 ? "tenpai" : String(move.shanten ?? "")),
    make("td", {}, String(move.acceptance ?? "")),
    make("td", { class: move.risk >= 0.05 ? "danger" : "" }, risk),
  );
}

function outcomeOf(round) {
  const sentences = review.results
    .filter((result) => result.round === round)
    .map(({ winner, source, ending, points: value, yaku }) => {
      if (winner < 0) return `${ending}.`;
      const how = winner === source ? "by tsumo" : `from ${names[source]}`;
      return `${names[winner]} won ${value ? `${points(value)} ` : ""}${how}${yaku.length ? ` (${yaku.join(", ")})` : ""}.`;
    });
  return sentences.length ? `How the round ended: ${sentences.join(" ")}` : "";
}

function show(index) {
  current = Math.min(Math.max(index, 0), decisions.length - 1);
  const decision = decisions[current];
  const label = (place) => moveLabel(decision.moves[place], decision);
  drawTable(byId("table"), decision, review.seat, names, byId("reveal").checked);
  byId("moment").textContent = `${roundName(decision)}, turn ${decision.turn}`;
  byId("verdict").className = decision.played ? "differs" : "agrees";
  byId("verdict").replaceChildren(
    ...(decision.played ? ["Played ", label(decision.played), " The model prefers ", label(0)] : ["The model agrees: ", label(0)]),
    decision.pooled ? `(${percent(decision.pooled)} with the other moves of that sort)` : "",
  );
  const rows = decision.moves.map((move, place) => moveRow(move, place, decision));
  const isListed = (move, place) => place < MOVES_SHOWN || place === decision.played || move.choice === "discard";
  byId("moves").replaceChildren(...rows.filter((_, place) => isListed(decision.moves[place], place)));
  byId("outcome").textContent = outcomeOf(decision.round);
  byId("round").value = roundStarts.findLast((start) => start <= current);
  byId("cursor")?.setAttribute("transform", `translate(${chartX(current + 0.5)})`);
  for (const button of byId("gaps").querySelectorAll("button")) {
    button.setAttribute("aria-current", Number(button.value) === current);
  }
  history.replaceState(null, "", `#${current + 1}`);
}

function stepGap(step) {
  const place = gaps.indexOf(current);
  if (gaps.length) show(gaps[place < 0 ? 0 : (place + step + gaps.length) % gaps.length]);
}

function stepRound(step) {
  show(roundStarts[roundStarts.findLastIndex((start) => start <= current) + step] ?? current);
}

function listGaps() {
  const items = gaps.map((index) => {
    const decision = decisions[index];
    const button = make(
      "button",
      { value: index },
      make("span", { class: "when" }, `${roundName(decision)}, turn ${decision.turn}`),
      moveLabel(decision.moves[decision.played], decision),
      make("span", { class: "arrow", "aria-label": "the model prefers" }, "→"),
      moveLabel(decision.moves[0], decision),
      make("b", {}, percent(decision.gap)),
    );
    button.onclick = () => {
      show(index);
      byId("table").scrollIntoView({ block: "nearest" });
    };
    return make("li", {}, button);
  });
  byId("gaps").replaceChildren(...(items.length ? items : [make("li", {}, "None.")]));
}

function chartX(index) {
  return CHART.left + (CHART.width * index) / decisions.length;
}

function drawChart() {
  if (!decisions[0].placements) return byId("forecast").remove();
  const y = (share) => CHART.top + CHART.height * Math.min(share, 1);
  // Each band is drawn from the top down to its lower edge, the last place's first.
  const bands = [...PLACES.keys()].reverse().map((place) => {
    const edge = decisions.map(({ placements }, index) => {
      const share = placements.slice(0, place + 1).reduce((sum, each) => sum + each);
      return `V${y(share)}H${chartX(index + 1)}`;
    });
    return make("path", { class: `place${place}`, d: `M${CHART.left} ${CHART.top}${edge.join("")}V${CHART.top}Z` });
  });
  let free = 0;
  const ticks = roundStarts.filter((start) => chartX(start) >= free && chartX(start) < 462 && (free = chartX(start) + 24));
  const short = (start) => decisions[start].table.round.replace(/[a-z ]/g, "");
  byId("chart").append(
    ...bands,
    ...[0, 0.5, 1].map((share) => make("text", { class: "axis", x: CHART.left - 5, y: y(1 - share) + 4 }, percent(share))),
    ...ticks.map((start) => make("text", { x: chartX(start), y: 210 }, short(start))),
    make("path", { id: "cursor", d: `M0 ${CHART.top - 4}v${CHART.height + 8}` }),
  );
  byId("chart").onclick = (click) => {
    const box = byId("chart").getBoundingClientRect();
    show(Math.floor((((480 * (click.clientX - box.left)) / box.width - CHART.left) / CHART.width) * decisions.length));
  };
  byId("legend").append(...PLACES.map((name, place) => make("span", {}, make("i", { class: `place${place}` }), name)));
}

const figures = [["Agreement", percent(1 - gaps.length / decisions.length)], ["Decisions", points(decisions.length)]];
if (review.ranks) figures.push([`${points(review.scores[review.seat])} points`, PLACES[review.ranks[review.seat] - 1]]);
byId("figures").append(...figures.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))));
byId("round").append(...roundStarts.map((start) => make("option", { value: start }, roundName(decisions[start]))));
byId("round").onchange = () => show(Number(byId("round").value));
byId("reveal").onchange = () => show(current);
byId("previous").onclick = () => show(current - 1);
byId("next").onclick = () => show(current + 1);
byId("next-gap").onclick = () => stepGap(1);

const KEYS = {
  arrowleft: () => show(current - 1),
  arrowright: () => show(current + 1),
  pageup: () => stepRound(-1),
  pagedown: () => stepRound(1),
  n: () => stepGap(1),
  p: () => stepGap(-1),
  h: () => byId("reveal").click(),
};
addEventListener("keydown", (press) => {
  const action = KEYS[press.key.toLowerCase()];
  if (!action || press.ctrlKey || press.metaKey || press.altKey) return;
  press.preventDefault();
  action();
});

if (decisions[0].hands.length === 1) byId("reveal").parentNode.hidden = true;
listGaps();
drawChart();
show((parseInt(location.hash.slice(1), 10) || (gaps[0] ?? 0) + 1) - 1);
