// The expected place over the game. Returns a function that moves its cursor to a frame.

function drawChart(frames, review, go) {
  const svg = byId("chart");
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, top, bottom] = [26, width - 10, 14, height - 18];
  const places = PLACES.slice(0, review.names.length);
  const x = (index) => left + ((right - left) * index) / (frames.length - 1);
  const y = (place) => top + ((bottom - top) * (place - 1)) / (places.length - 1);
  const decided = frames.filter((frame) => frame.decision);
  const line = decided.map((frame) => `${x(frame.index)} ${y(frame.decision.place)}`);
  if (review.final.finished) line.push(`${right} ${y(review.final.ranks[review.seat])}`);

  let free = 0;
  const starts = frames.filter((frame) => frame.step === 1).map(({ index, round }) => {
    const hasRoom = x(index) >= free && x(index) < width - 16;
    if (hasRoom) free = x(index) + 22;
    return [
      make("path", { class: "grid", d: `M${x(index)} ${top}V${bottom + 4}` }),
      hasRoom && make("text", { x: x(index), y: height - 3 }, WINDS["ESWN".indexOf(round.name[0])] + round.name.at(-1)),
    ];
  });
  const slips = frames.filter(isMistake);
  const marks = slips.map(({ index, address, decision }) => {
    const { cost } = playedIn(decision);
    const size = Math.min(3 + 16 * Math.sqrt(cost), 8);
    return make(
      "svg:a",
      { href: `#${address}`, tabindex: -1 }, // the list has them for the keyboard
      make("title", {}, `${momentOf(frames[index])}: ${cost.toFixed(3)}`),
      make("path", { class: "slip", d: `M${x(index)} ${y(decision.place) - 1}l${-size} ${-1.6 * size}h${2 * size}z` }),
    );
  });
  const cursor = make("path", { id: "cursor", d: `M0 ${top - 6}V${bottom + 4}` });
  const axes = places.map((name, place) => [
    make("path", { class: "grid", d: `M${left} ${y(place + 1)}H${right}` }),
    make("text", { x: 0, y: y(place + 1) + 4 }, name),
  ]);
  fill(svg, axes, starts, make("path", { class: "place", d: `M${line.join("L")}` }), marks, cursor);

  // A finger need not hit a mark to mean it.
  svg.onclick = (click) => {
    if (click.target.closest("a")) return;
    const distance = (frame) => Math.abs(x(frame.index) - (click.clientX - svg.getBoundingClientRect().left));
    const near = slips.filter((frame) => distance(frame) < 12);
    go((near.length ? near : decided).reduce((a, b) => (distance(b) < distance(a) ? b : a)));
  };
  return (frame) => cursor.setAttribute("transform", `translate(${x(frame.index)})`);
}
