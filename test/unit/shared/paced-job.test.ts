import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { PacedJob } from '../../../src/shared/paced-job.ts';
import { sleep } from '../../../src/shared/waiting.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

/** A job that takes 10 ms, and the times at which it started. */
function slowJob(idleMs: number, pacing?, during = (_runAgainIn) => {}) {
  const starts: number[] = [];
  const run = async (runAgainIn) => {
    starts.push(performance.now());
    during(runAgainIn);
    await sleep(10);
  };
  return { starts, job: new PacedJob(run, idleMs, pacing) };
}

test('many requests during a run give one more run, after a rest', async () => {
  const { starts, job } = slowJob(100);
  job.ask();
  await vi.advanceTimersByTimeAsync(5);
  for (let times = 0; times < 9; times++) job.ask();
  await vi.advanceTimersByTimeAsync(5000);
  expect(starts).toEqual([0, 50]);
});

test('unasked, a costly job runs more seldom, until it is hurried', async () => {
  const { starts, job } = slowJob(100);
  await vi.advanceTimersByTimeAsync(11_000);
  job.hurry(100);
  await vi.advanceTimersByTimeAsync(600);
  expect(starts).toEqual([100, 10_110, 11_000, 11_510]);
});

test('a job can ask for its next run, and stop waits for the one under way and leaves no timer', async () => {
  const { starts, job } = slowJob(100, { restMs: () => 5, idleRatio: 0 }, (runAgainIn) => runAgainIn(20));
  await vi.advanceTimersByTimeAsync(135);
  const stopped = vi.fn();
  void job.stop().then(stopped);
  await vi.advanceTimersByTimeAsync(1);
  expect(stopped).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(10);
  expect([starts, stopped.mock.calls.length, vi.getTimerCount()]).toEqual([[100, 130], 1, 0]);
});
