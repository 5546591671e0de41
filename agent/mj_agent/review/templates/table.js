// Draws the table. Each seat is drawn as if it sat at the bottom, and is then turned to its place.

const SVG_TAGS = new Set(["svg", "g", "use", "rect", "circle", "text", "path", "title", "svg:a"]);
// Translators: the winds, as short as can be.
const WINDS = [msg("E"), msg("S"), msg("W"), msg("N")];

// Text is only ever added as a text node, so that no name can become markup.
function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.onclick = value;
    else node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

const byId = (id) => document.getElementById(id);
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const points = (count) => count.toLocaleString("en").replace("-", "−");
const kindOf = (name) => name.replace("0", "5");
const heightOf = (width) => (width * 4) / 3;
const plainName = ({ name }) => msg(name.replace(/\d/, "{number}"), { number: name.at(-1) });
const roundName = (round) => (round.honba ? msg("{round}-{honba}", { round: plainName(round), honba: round.honba }) : plainName(round));
const turnName = (round, turn) => msg("{round}, turn {turn}", { round: roundName(round), turn });
const sortKey = (name) => name[1] + kindOf(name)[0] + name[0];
const sorted = (tiles) => tiles.toSorted((a, b) => sortKey(a).localeCompare(sortKey(b)));

// The table after so many of a round's steps.
function tableAfter(round, count) {
  const players = round.hands.map((hand) => ({ hand: [...hand], drawn: null, river: [], melds: [], norths: 0 }));
  const table = { ...round.start, round, players, last: round.steps[count - 1] };
  for (const step of round.steps.slice(0, count)) {
    const player = players[step.seat];
    if (player.drawn) player.hand.push(player.drawn);
    player.drawn = step.do === "draw" ? step.tile : null;
    // A face-down hand holds no such tile, and loses its last.
    if (!player.drawn) for (const name of step.own ?? [step.tile]) player.hand.splice(player.hand.indexOf(name), 1);
    if (step.do === "discard") player.river.push({ ...step });
    if (step.do === "kita") player.norths++;
    if (step.own) player.melds.push({ ...step });
    if ("source" in step) players[step.source].river.at(-1).called = true;
    if (step.do === "added kan") {
      player.melds.find((meld) => meld.do === "pon" && kindOf(meld.tile) === kindOf(step.tile)).added = step.tile;
    }
    Object.assign(table, step.now);
  }
  return table;
}

// `y` is the tile's lower edge, so that a sideways tile lines up with its neighbours.
function tile(name, x, y, width, { sideways = false, style = "" } = {}) {
  const height = heightOf(width);
  const place = sideways ? `translate(${x} ${y}) rotate(-90)` : `translate(${x} ${y - height})`;
  return make(
    "g",
    { transform: place, class: `tile ${style}` },
    make("use", { href: `#tile-${name}`, width, height }),
    style.trim() && make("rect", { class: "mark", width, height, rx: width / 8 }),
    style.includes("tsumogiri") && make("circle", { class: "dot", cx: width - 5, cy: 5, r: 3.5 }),
  );
}

function river(discards, isLatest) {
  const width = 32;
  let x = 0;
  const tiles = discards.map((discard, index) => {
    const row = Math.min(Math.floor(index / 6), 2);
    if (index === 6 * row) x = -3 * width;
    const marks = [discard.tsumogiri && "tsumogiri", discard.called && "called", isLatest && index === discards.length - 1 && "latest"];
    const options = { sideways: discard.riichi, style: marks.filter(Boolean).join(" ") };
    const drawn = tile(discard.tile, x, 152 + row * heightOf(width), width, options);
    x += discard.riichi ? heightOf(width) : width;
    return drawn;
  });
  return make("g", { class: "river" }, tiles);
}

// From the right. The called tile lies sideways, towards the seat that it came from.
function melds(player, sideOf) {
  const width = 27;
  const drawn = [];
  let x = 306;
  for (const meld of player.melds) {
    const isClosed = meld.do === "closed kan";
    const tiles = isClosed ? ["back", ...sorted(meld.own).slice(0, 2), "back"] : [...meld.own];
    const called = isClosed ? -1 : { 3: 0, 2: 1, 1: tiles.length }[sideOf(meld.source)];
    if (!isClosed) tiles.splice(called, 0, meld.tile);
    for (let index = tiles.length - 1; index >= 0; index--) {
      const sideways = index === called;
      x -= sideways ? heightOf(width) : width;
      drawn.push(tile(tiles[index], x, 352, width, { sideways }));
      if (sideways && meld.added) drawn.push(tile(meld.added, x, 352 - width, width, { sideways }));
    }
    x -= 5;
  }
  for (let north = 0; north < player.norths; north++) drawn.push(tile("4z", 196 + 24 * north, 280, 24));
  return make("g", { class: "melds" }, drawn);
}

// `flags` are words to write over tiles, `raised` is a tile, and `choose` takes one.
function ownHand(player, { flags = {}, raised, choose }) {
  const width = 43;
  const tiles = [...sorted(player.hand), ...(player.drawn ? [player.drawn] : [])];
  const drawn = tiles.map((name, index) => {
    const x = -306 + index * width + (index === player.hand.length ? 10 : 0);
    const isLast = tiles.lastIndexOf(name) === index;
    return make(
      "g",
      choose ? { class: "choosable", onclick: () => choose(name) } : {},
      tile(name, x, isLast && name === raised ? 344 : 352, width, { style: isLast && name === raised ? "latest" : "" }),
      isLast && flags[name] && make("text", { class: "flag", x: x + width / 2, y: 280 }, flags[name]),
    );
  });
  return make("g", { class: "hand" }, drawn);
}

// The seat across would have its text upside down.
function label(side, style, x, y, ...words) {
  const turned = side === 2 ? { transform: `rotate(180 ${x} ${y - 7})`, class: `${style} turned` } : {};
  return make("text", { class: style, x, y, ...turned }, ...words);
}

function otherHand(player, side, name, tenpai, isShown) {
  const face = (own) => (isShown ? own : "back");
  const shortName = [...name].length > 10 ? `${[...name].slice(0, 9).join("")}…` : name;
  return [
    label(side, "name", -226, 302, shortName, tenpai >= 0.1 && [name && " · ", msg("tenpai {chance}", { chance: percent(tenpai) })]),
    make(
      "g",
      { class: "hand" },
      sorted(player.hand).map((own, index) => tile(face(own), -226 + 30 * index, 352, 30)),
      player.drawn && tile(face(player.drawn), -218 + 30 * player.hand.length, 352, 30),
    ),
  ];
}

function centre(table) {
  const indicators = [...table.indicators, ...Array(5).fill("back")].slice(0, 5);
  return [
    make("rect", { class: "centre", x: -104, y: -104, width: 208, height: 208, rx: 12 }),
    make("text", { class: "round", y: -34 }, plainName(table.round)),
    make("text", { class: "small", y: -14 }, msg("honba {honba} · sticks {sticks}", { honba: table.round.honba, sticks: table.sticks })),
    make("g", { class: "dora" }, indicators.map((name, index) => tile(name, -60 + 24 * index, 28, 24))),
    make("text", { class: "small", y: 49 }, msg("{count} tiles left", { count: table.wall })),
  ];
}

// `shown(seat)` says whose hand is face up, and `shouts` has a word for each seat that says one.
function drawTable(table, viewer, { names = [], tenpai = [], shown = () => false, shouts = {}, ...own }) {
  const count = table.players.length;
  const windOf = (seat) => (seat - table.round.dealer + count) % count;
  const sideOf = (seat, from) => (count === 3 ? [0, 1, 3] : [0, 1, 2, 3])[(seat - from + count) % count];
  const seats = table.players.map((player, seat) => {
    const side = sideOf(seat, viewer);
    const isActing = table.last?.seat === seat;
    const inRiichi = player.river.some((discard) => discard.riichi);
    const forecast = inRiichi ? 0 : tenpai[(seat - viewer - 1 + count) % count];
    return make(
      "g",
      { transform: `rotate(${-90 * side})`, class: side ? "other" : "own" },
      label(side, windOf(seat) ? "score" : "score dealer", 0, 84, `${WINDS[windOf(seat)]} ${points(table.scores[seat])}`),
      isActing && make("rect", { class: "turn", x: -70, y: 101, width: 140, height: 4, rx: 2 }),
      inRiichi && [
        make("rect", { class: "stick", x: -40, y: 90, width: 80, height: 7, rx: 3.5 }),
        make("path", { class: "stick-dot", d: "M0 93.5h0" }),
      ],
      river(player.river, isActing && table.last.do === "discard"),
      melds(player, (source) => sideOf(source, seat)),
      side ? otherHand(player, side, names[seat] ?? "", forecast, shown(seat)) : ownHand(player, own),
    );
  });
  const bubbles = Object.entries(shouts).map(([seat, word]) => {
    const [x, y] = [[-170, 215], [215, 170], [170, -215], [-215, -170]][sideOf(Number(seat), viewer)];
    const bubble = make("rect", { class: "bubble", x: x - 56, y: y - 22, width: 112, height: 44, rx: 22 });
    return [bubble, make("text", { class: "shout", x, y: y + 9 }, word)];
  });
  const { hand, drawn } = table.players[viewer];
  const slots = { round: plainName(table.round), hand: sorted(hand).join(" "), drawn };
  const told = drawn ? msg("{round}. Your hand is {hand}, and you drew {drawn}.", slots) : msg("{round}. Your hand is {hand}.", slots);
  fill(byId("table"), centre(table), seats, bubbles).setAttribute("aria-label", told);
  byId("tip").hidePopover();
}

// Keys by their lower-case names. A list that is in focus keeps its arrows.
function onKeys(actions) {
  addEventListener("keydown", (press) => {
    const action = actions[press.key.toLowerCase()];
    const isTaken = press.target.tagName === "SELECT" && /Up|Down|Home|End/.test(press.key);
    if (!action || isTaken || press.ctrlKey || press.metaKey || press.altKey) return;
    press.preventDefault();
    action();
  });
}
