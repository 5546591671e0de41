// What a move cost and why, and the table of all the moves.

const VERDICTS = {
  best: ["✓", "Best move"],
  style: ["≈", "As good as the best"],
  unclear: ["?", "Too close to call"],
  mistake: ["✗", "Mistake"],
};

// Without playouts that show it, a move is ranked only by what the model thinks of it.
const OPINIONS = { best: ["✓", "The model's choice"], unclear: ["?", "Only the model's opinion"] };
const labelOf = (move) => (move.is_opinion ? OPINIONS : VERDICTS)[move.verdict];

const icon = (name, style = "") =>
  make("svg", { class: `icon ${style}`, viewBox: "0 0 60 80", role: "img", "aria-label": name }, make("use", { href: `#tile-${name}` }));
const withIcons = (text) => text.split(/\b([0-9][mpsz])\b/).map((part, index) => (index % 2 ? icon(part) : part));
const moveLabel = (move) => make("span", { class: "move" }, move.choice !== "discard" && move.choice, move.tiles.map((name) => icon(name)));
const isDiscard = (move) => move.choice === "discard" || move.choice === "riichi";
const capital = (words) => words[0].toUpperCase() + words.slice(1);
const tens = (count) => points(10 * Math.round(count / 10) + 0);

// `words` lead up to the chosen move. The best move is explained against the next best.
function verdictOf(decision, chosen, words) {
  const [move, best] = [decision.moves[chosen], decision.moves[0]];
  const other = decision.moves[chosen || 1];
  const inPoints = other.points < 0 ? `, though it gains ${tens(-other.points)} points` : ` and ${tens(other.points)} points`;
  const reasons = [
    ...other.reasons.map(({ kind, text }) => [kind === "unexplained" ? "Why" : capital(kind), text]),
    other.but && ["But", other.but],
    !other.reasons.some(({ text }) => text.endsWith(decision.standings)) && ["Scores", decision.standings],
  ];
  return [
    make(
      "p",
      { class: "headline" },
      make("span", { class: `badge ${move.verdict}` }, labelOf(move).join(" ")),
      make("span", {}, `${words} `, moveLabel(move)),
      make("span", {}, chosen ? "Best " : "Next best ", moveLabel(chosen ? best : other)),
    ),
    make(
      "p",
      { class: "cost" },
      chosen ? "It costs " : "The next best costs ",
      make("b", {}, other.cost.toFixed(3)),
      ` ± ${other.margin.toFixed(3)} places`,
      other.playouts ? `${inPoints}, in ${points(other.playouts)} playouts.` : ", at a guess. It was not played out.",
    ),
    make("dl", { class: "reasons" }, reasons.filter(Boolean).map(([kind, text]) => [make("dt", {}, kind), make("dd", {}, withIcons(text))])),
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
        index === decision.played && make("small", {}, "played"),
      ),
      make("td", { title: labelOf(move)[1] }, index ? `${move.playouts ? "" : "~"}${move.cost.toFixed(3)}` : "best", make("span", { class: "sign" }, VERDICTS[move.verdict][0])),
      make("td", { class: "wide" }, index && move.playouts > 0 && tens(move.points)),
      make("td", { class: "wide" }, move.chance !== null && percent(move.chance)),
      make("td", {}, move.shanten === 0 ? "tenpai" : String(move.shanten ?? "")),
      make("td", {}, String(move.acceptance ?? "")),
      make("td", {}, move.risk !== null && `${(100 * move.risk).toFixed(1)}%`),
    ),
  );
  const headings = ["Move", "Cost", "Points", "Model", "Shanten", "Accepts", "Deal-in"];
  const head = make("tr", {}, headings.map((name) => make("th", name === "Points" || name === "Model" ? { class: "wide" } : {}, name)));
  return make("table", { id: "moves" }, make("thead", {}, head), make("tbody", {}, rows));
}

// Fills the panel, and returns what `drawTable` needs to mark the hand.
function showDecision(decision, chosen, words, choose) {
  const hadFocus = byId("moves")?.contains(document.activeElement);
  fill(byId("verdict"), verdictOf(decision, chosen, words));
  fill(byId("details"), movesTable(decision, chosen, choose));
  if (hadFocus) byId(`move-${chosen}`).focus({ preventScroll: true });
  byId("panel").scrollTop = 0;
  const [move, best] = [decision.moves[chosen], decision.moves[0]];
  const discardOf = (name) => decision.moves.findIndex((each) => isDiscard(each) && each.tiles[0] === name);
  return {
    tenpai: decision.tenpai,
    flags: isDiscard(best) ? { [best.tiles[0]]: "best" } : {},
    raised: isDiscard(move) && move.tiles[0],
    choose: (name) => discardOf(name) >= 0 && choose(discardOf(name)),
  };
}
