// Keeps figures fresh without taking much from the ad server.

const SHORTEST_REST_MS = 1000;
const LONGEST_REST_MS = 30_000;
// Resting this many times as long as a poll took keeps polling under 2% of the time.
const REST_FACTOR = 50;
const RETRY_MS = 3000;
// A poll is overdue after this and twice the time of the last, but no later than the second.
const OVERDUE_MS = 5000;
const LONGEST_WAIT_MS = 15_000;
// What is fetched only now and then rests longer.
const OCCASIONAL_REST_MS = 10_000;
const OCCASIONAL_REST_FACTOR = 200;
const LONGEST_OCCASIONAL_REST_MS = 120_000;

const restAfter = (tookMs) =>
  Math.min(Math.max(SHORTEST_REST_MS, REST_FACTOR * tookMs), LONGEST_REST_MS);

// Polls now, and returns a promise that ends when that poll has. Until polling starts, which it
// does with a poll, there is nothing to refresh.
export let refresh = async () => {};

// `load` fetches and `show` draws. `fail` returns whether to try again.
export function startPolling({ load, show, fail, overdue }) {
  let timer;
  let running = false;
  let wantedAgain = false;
  let tookMs = 0;
  const waiting = [];

  async function poll() {
    clearTimeout(timer);
    if (running || document.hidden) return;
    running = true;
    wantedAgain = false;
    const started = performance.now();
    const watchdog = setTimeout(overdue, Math.min(OVERDUE_MS + 2 * tookMs, LONGEST_WAIT_MS));
    let rest = null;
    try {
      const figures = await load();
      // If a refresh was asked for meanwhile, these figures are out of date and are not shown.
      if (!wantedAgain) show(figures);
      const now = performance.now() - started;
      // One slow answer, as after an outage, does not slow the page.
      rest = restAfter(Math.min(now, 2 * tookMs + 400));
      tookMs = now;
    } catch (error) {
      if (fail(error)) rest = RETRY_MS;
    }
    clearTimeout(watchdog);
    running = false;
    if (wantedAgain) return poll();
    for (const done of waiting.splice(0)) done();
    if (rest !== null) timer = setTimeout(poll, rest);
  }

  document.addEventListener("visibilitychange", poll);
  poll();
  refresh = () => {
    wantedAgain = true;
    poll();
    return new Promise((done) => waiting.push(done));
  };
}

// `want` fetches if the rest is over, or if its `subject` has changed. It has no timer of its own,
// so it stops whenever the polls do. `answer` is the latest { reply } or { error }.
export function occasional(load, show) {
  let dueAt = 0;
  let fetchedFor = null;
  let running = false;
  return {
    answer: null,
    async want(subject) {
      const started = performance.now();
      if (running || (started < dueAt && JSON.stringify(subject) === fetchedFor)) return;
      [running, fetchedFor] = [true, JSON.stringify(subject)];
      this.answer = await load().then(
        (reply) => ({ reply }),
        (error) => ({ error }),
      );
      const tookMs = this.answer.error ? 0 : performance.now() - started;
      const restMs = Math.min(OCCASIONAL_REST_FACTOR * tookMs, LONGEST_OCCASIONAL_REST_MS);
      [running, dueAt] = [false, performance.now() + Math.max(OCCASIONAL_REST_MS, restMs)];
      show();
    },
  };
}
