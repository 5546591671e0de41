// The panel at a step that is no decision, at a round's end, and at the game's.

const PLACES = ["1st", "2nd", "3rd", "4th"];
const YAKUMAN_HAN = 13;
const person = (name) => make("bdi", {}, name);
const signed = (count) => (count > 0 ? "+" : "") + points(count);

function stepSentence(step, name, isShown) {
  const verbs = { draw: "draws", discard: step.riichi ? "declares riichi with" : "discards", kita: "sets aside" };
  const verb = verbs[step.do] ?? ("source" in step ? `calls ${step.do} on` : `makes a kan of`);
  const shown = step.do !== "draw" || isShown;
  return make("p", { class: "headline" }, make("span", {}, person(name), ` ${verb} `, shown ? icon(step.tile) : "a tile"));
}

function winOf(end, table, names) {
  const { hand, melds } = table.players[end.winner];
  const melded = melds.map((meld) => [...meld.own, "source" in meld && meld.tile, meld.added].filter(Boolean));
  const groups = hand.includes("back") ? [] : [sorted(hand), ...melded.map(sorted), [table.last.tile]];
  const isYakuman = end.yaku.some(([, han]) => han >= YAKUMAN_HAN);
  const size = isYakuman ? "yakuman" : end.han && `${end.han} han ${end.fu} fu`;
  return [
    make(
      "p",
      { class: "headline" },
      make("span", { class: "badge" }, end.ending),
      make("span", {}, person(names[end.winner]), " wins", end.points && ` ${points(end.points)}`, end.winner !== end.source && [" from ", person(names[end.source])]),
      size && make("span", { class: "note" }, size),
    ),
    make("p", { class: "hand" }, groups.map((tiles, group) => tiles.map((name, index) => icon(name, group && !index ? "gap" : "")))),
    !end.yaku.length && make("p", { class: "note" }, "A log of one seat's tiles does not give the yaku."),
    make("ul", { class: "yaku" }, end.yaku.map(([name, han]) => make("li", {}, name, !isYakuman && make("b", {}, ` ${han}`)))),
  ];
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

function roundEnd(table, names, viewer) {
  const { ends, ura } = table.round;
  const stories = ends.map((end) =>
    end.winner >= 0 ? winOf(end, table, names) : make("p", { class: "headline" }, make("span", { class: "badge" }, end.ending)),
  );
  const rows = names.map((name, seat) => {
    const change = ends.reduce((sum, end) => sum + end.changes[seat], 0);
    const tenpai = ends[0].tenpai.includes(seat) && make("span", { class: "note" }, " tenpai");
    return { isOwn: seat === viewer, cells: [[person(name), tenpai], change && signed(change), points(table.round.after[seat])] };
  });
  return [
    stories,
    ura.length && make("p", { class: "hand" }, "Ura dora indicator ", ura.map((name) => icon(name))),
    scoreTable(["Player", "Payment", "Score"], rows),
  ];
}

function finalStandings({ finished, scores, ranks }, names, viewer) {
  const seats = [...names.keys()].sort((a, b) => ranks[a] - ranks[b]);
  const rows = seats.map((seat) => ({ isOwn: seat === viewer, cells: [person(names[seat]), PLACES[ranks[seat] - 1], points(scores[seat])] }));
  return [
    make("p", { class: "headline" }, make("span", { class: "badge" }, finished ? "Final standings" : "The log ends here")),
    scoreTable(["Player", "Place", "Score"], rows),
  ];
}
