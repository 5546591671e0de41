// What a move cost and why, and the table of all the moves.

const VERDICTS = {
  best: ["✓", msg("Best move")],
  style: ["≈", msg("As good as the best")],
  unclear: ["?", msg("Too close to call")],
  mistake: ["✗", msg("Mistake")],
};
// Without playouts that show it, a move is ranked only by what the model thinks of it.
const OPINIONS = { best: ["✓", msg("The model's choice")], unclear: ["?", msg("Only the model's opinion")] };
const REASONS = {
  speed: msg("Speed"),
  value: msg("Value"),
  safety: msg("Safety"),
  standings: msg("Standings"),
  playouts: msg("Playouts"),
  unexplained: msg("Why"),
};

const labelOf = (move) => (move.is_opinion ? OPINIONS : VERDICTS)[move.verdict];
const icon = (name, style = "") =>
  make("svg", { class: `icon ${style}`, viewBox: "0 0 60 80", role: "img", "aria-label": name }, make("use", { href: `#tile-${name}` }));
const withIcons = (text) => text.split(/\b([0-9][mpsz])\b/).map((part, index) => (index % 2 ? icon(part) : part));
const moveLabel = ({ choice, tiles }) => make("span", { class: "move" }, choice !== "discard" && msg(choice), tiles.map((name) => icon(name)));
const arrowTo = (best) => [make("span", { class: "note", role: "img", "aria-label": msg("the best was") }, "→"), moveLabel(best)];
const headline = (style, badge, ...parts) =>
  make("p", { class: "headline" }, badge && make("span", { class: `badge ${style}` }, badge), parts.map((part) => part && make("span", {}, part)));
const isDiscard = (move) => move.choice === "discard" || move.choice === "riichi";
const tens = (count) => points(10 * Math.round(count / 10) + 0);

function costOf(move, subject) {
  const slots = {
    move: subject,
    cost: [make("b", {}, move.cost.toFixed(3)), ` ± ${move.margin.toFixed(3)}`],
    points: tens(Math.abs(move.points)),
    count: points(move.playouts),
  };
  if (!move.playouts) return msg("{move} costs {cost} places, at a guess. It was not played out.", slots);
  if (move.points < 0) return msg("{move} costs {cost} places in {count} playouts, though it gains {points} points.", slots);
  return msg("{move} costs {cost} places and {points} points, in {count} playouts.", slots);
}

// The best move is explained against its rival: the move that was played, or one that might tempt.
function verdictOf(decision, chosen, lead, [style, label]) {
  const other = decision.moves[chosen || decision.rival];
  const standings = said(decision.standings);
  const reasons = other.reasons.map(({ kind, text }) => [REASONS[kind], said(text)]);
  if (other.but) reasons.push([msg("But"), said(other.but)]);
  if (!reasons.some(([, text]) => text.endsWith(standings))) reasons.push([msg("Scores"), standings]);
  const met = new Set();
  const marked = (parts) => parts.map((part) => withTerms(part, met));
  return [
    headline(style, label.join(" "), lead(moveLabel(decision.moves[chosen])), chosen && msg("Best {move}", { move: moveLabel(decision.moves[0]) })),
    make("p", { class: "cost" }, marked(costOf(other, chosen ? msg("It") : moveLabel(other)))),
    make("dl", { class: "reasons" }, reasons.map(([kind, text]) => [make("dt", {}, kind), make("dd", {}, marked(withIcons(text)))])),
  ];
}

function movesTable(decision, chosen, choose) {
  const rows = decision.moves.map((move, index) =>
    make(
      "tr",
      { class: `${move.verdict}${index === chosen ? " chosen" : ""}`, onclick: () => choose(index) },
      make(
        "td",
        {},
        make("button", { id: `move-${index}`, "aria-pressed": index === chosen }, moveLabel(move)),
        index === decision.played && make("small", {}, msg("played")),
      ),
      make("td", { title: labelOf(move)[1] }, index ? `${move.playouts ? "" : "~"}${move.cost.toFixed(3)}` : msg("best"), make("span", { class: "sign" }, VERDICTS[move.verdict][0])),
      make("td", { class: "wide" }, index && move.playouts > 0 && tens(move.points)),
      make("td", { class: "wide" }, move.chance !== null && percent(move.chance)),
      make("td", {}, move.shanten === 0 ? msg("tenpai") : String(move.shanten ?? "")),
      make("td", {}, String(move.acceptance ?? "")),
      make("td", {}, move.risk !== null && `${(100 * move.risk).toFixed(1)}%`),
    ),
  );
  const head = [
    make("th", {}, msg("Move")),
    make("th", {}, term(msg("Cost"), TERMS.cost[1])),
    make("th", { class: "wide" }, term(msg("Points"), msg("The points that the move loses in this round, beside the best."))),
    make("th", { class: "wide" }, term(msg("Model"), msg("How often the model would make the move. The costs do not depend on it."))),
    make("th", {}, term(msg("Shanten"), TERMS.shanten[1])),
    make("th", {}, term(msg("Accepts"), TERMS.accepts[1])),
    make("th", {}, term(msg("Deal-in"), TERMS.dealIn[1])),
  ];
  return make("table", { id: "moves" }, make("thead", {}, make("tr", {}, head)), make("tbody", {}, rows));
}

function scoreTable(headings, rows) {
  const cells = (row) => row.cells.map((cell, index) => make("td", { class: index ? "" : "text" }, cell));
  return make(
    "table",
    { id: "scores" },
    make("thead", {}, make("tr", {}, headings.map((name) => make("th", {}, name)))),
    make("tbody", {}, rows.map((row) => make("tr", { class: row.isOwn ? "own" : "" }, cells(row)))),
  );
}

// For a touch on a tile of the hand, which means its plain discard.
function chooser({ moves }, choose) {
  return (name) => {
    const index = moves.findIndex((move) => move.choice === "discard" && move.tiles[0] === name);
    if (index >= 0) choose(index);
  };
}

// Fills the panel, and returns what `drawTable` needs to mark the hand. `lead` puts words round the chosen move.
function showDecision(decision, chosen, choose, lead = (move) => msg("If {move}", { move }), badge = undefined) {
  const [move, best] = [decision.moves[chosen], decision.moves[0]];
  const hadFocus = byId("moves")?.contains(document.activeElement);
  fill(byId("verdict"), verdictOf(decision, chosen, lead, badge ?? [move.verdict, labelOf(move)]));
  fill(byId("details"), movesTable(decision, chosen, choose));
  if (hadFocus) byId(`move-${chosen}`).focus({ preventScroll: true });
  byId("panel").scrollTop = 0;
  return {
    tenpai: decision.tenpai,
    flags: isDiscard(best) ? { [best.tiles[0]]: msg("best") } : {},
    raised: isDiscard(move) && move.tiles[0],
    choose: chooser(decision, choose),
  };
}
