// The panel at a step that is no decision, at a round's end, and at the game's.

const PLACES = [msg("1st"), msg("2nd"), msg("3rd"), msg("4th")];
const YAKUMAN_HAN = 13;
const person = (name) => make("bdi", {}, name);
const signed = (count) => (count > 0 ? "+" : "") + points(count);

function stepSentence(step, name, isShown) {
  const slots = { name: person(name), tile: icon(step.tile), call: msg(step.do) };
  if (step.do === "draw") return isShown ? msg("{name} draws {tile}", slots) : msg("{name} draws a tile", slots);
  if (step.do === "discard") return step.riichi ? msg("{name} declares riichi with {tile}", slots) : msg("{name} discards {tile}", slots);
  if (step.do === "kita") return msg("{name} sets aside {tile}", slots);
  return step.do.endsWith("kan") ? msg("{name} makes a kan of {tile}", slots) : msg("{name} calls {call} on {tile}", slots);
}

function winOf(end, table, names) {
  const { hand, melds } = table.players[end.winner];
  const melded = melds.map((meld) => [...meld.own, "source" in meld && meld.tile, meld.added].filter(Boolean));
  const groups = hand.includes("back") ? [] : [sorted(hand), ...melded.map(sorted), [table.last.tile]];
  const isYakuman = end.yaku.some(([, han]) => han >= YAKUMAN_HAN);
  const size = isYakuman ? msg("yakuman") : end.han && msg("{han} han {fu} fu", end);
  const slots = { name: person(names[end.winner]), points: points(end.points), loser: person(names[end.source]) };
  const story = !end.points ? slots.name : end.winner === end.source ? msg("{name} wins {points}", slots) : msg("{name} wins {points} from {loser}", slots);
  return [
    headline("", msg(end.ending), story, size && make("span", { class: "note" }, size)),
    make("p", { class: "hand" }, groups.map((tiles, group) => tiles.map((name, index) => icon(name, group && !index ? "gap" : "")))),
    !end.yaku.length && make("p", { class: "note" }, msg("A log of one seat's tiles does not give the yaku.")),
    make("ul", { class: "yaku" }, end.yaku.map(([name, han]) => make("li", {}, msg(name), !isYakuman && make("b", {}, ` ${han}`)))),
  ];
}

function roundEnd(table, names, viewer) {
  const { ends, ura } = table.round;
  const stories = ends.map((end) => (end.winner >= 0 ? winOf(end, table, names) : headline("", msg(end.ending))));
  const rows = names.map((name, seat) => {
    const change = ends.reduce((sum, end) => sum + end.changes[seat], 0);
    const tenpai = ends[0].tenpai.includes(seat) && make("span", { class: "note" }, " ", msg("tenpai"));
    return { isOwn: seat === viewer, cells: [[person(name), tenpai], change && signed(change), points(table.round.after[seat])] };
  });
  return [
    stories,
    ura.length && make("p", { class: "hand" }, msg("Ura dora indicator {tiles}", { tiles: ura.map((name) => icon(name)) })),
    scoreTable([msg("Player"), msg("Payment"), msg("Score")], rows),
  ];
}

function finalStandings({ finished, scores, ranks }, names, viewer) {
  const seats = [...names.keys()].sort((a, b) => ranks[a] - ranks[b]);
  const rows = seats.map((seat) => ({ isOwn: seat === viewer, cells: [person(names[seat]), PLACES[ranks[seat] - 1], points(scores[seat])] }));
  return [headline("", finished ? msg("Final standings") : msg("The log ends here")), scoreTable([msg("Player"), msg("Place"), msg("Score")], rows)];
}
