// The chart, as a slider over the rounds.

function enlivenChart(chart) {
  const rounds = JSON.parse(chart.dataset.rounds);
  const slots = chart.firstElementChild.viewBox.baseVal.width;
  const replies = all("#transcript > .group > [data-round]");
  let chosen = 0;

  function choose(index) {
    chosen = Math.max(0, Math.min(index, rounds.length - 1));
    const [context, read, write, estimated] = rounds[chosen];
    const size = `${context.toLocaleString()} tokens`;
    const cache = `${Math.round((100 * read) / context)}% from the cache`;
    const written = write ? `, ${write.toLocaleString()} written to it` : "";
    const said = estimated ? `about ${size}, as no usage was reported` : `${size}, ${cache}${written}`;
    const why = replies[chosen].querySelector(".miss, .change")?.textContent;
    byId("readout").textContent = `Round ${chosen + 1} of ${rounds.length}: ${said}${why ? `. ${why}` : ""}`;
    byId("cursor").setAttribute("x", chosen);
    chart.setAttribute("aria-valuenow", chosen + 1);
    chart.setAttribute("aria-valuetext", byId("readout").textContent);
  }

  function point(event) {
    const box = chart.getBoundingClientRect();
    choose(Math.floor(((event.clientX - box.left) / box.width) * slots));
  }

  const visit = () => goTo(replies[chosen]);
  chart.tabIndex = 0;
  chart.setAttribute("role", "slider");
  chart.setAttribute("aria-label", "Context tokens per round. Enter goes to the round.");
  chart.setAttribute("aria-valuemin", 1);
  chart.setAttribute("aria-valuemax", rounds.length);
  chart.addEventListener("pointermove", point);
  chart.addEventListener("click", (event) => (point(event), visit()));
  chart.addEventListener("keydown", (event) => {
    const leap = Math.ceil(rounds.length / 10);
    const moves = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -leap, PageUp: leap };
    const move = { ...moves, Home: -Infinity, End: Infinity }[event.key];
    if (event.key === "Enter") visit();
    else if (move) choose(chosen + move);
    else return;
    event.preventDefault();
  });
  choose(Infinity);
}

if (byId("chart")) enlivenChart(byId("chart"));
