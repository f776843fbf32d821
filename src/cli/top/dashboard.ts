// Joins the overview, the screen and the actions. One action has the screen at a time.
import type { Overview, Row } from '../../api/overview.ts';
import type { Context } from '../../host/context.ts';
import { Log } from '../../host/log.ts';
import type { Activity } from '../../shared/activity.ts';
import { asSandyError } from '../../shared/errors.ts';
import { deferred, interruption, within } from '../../shared/waiting.ts';
import { terminal } from '../terminal/index.ts';
import { painter } from '../terminal/styles.ts';
import type { Action, Scene } from './actions.ts';
import type { Page } from './dialogs.ts';
import { nameOf } from './list-view.ts';
import { Screen } from './screen.ts';

const actions = (): Promise<typeof import('./actions.ts')> => import('./actions.ts');
/** By key. They are loaded when one is pressed, to keep the first paint quick. */
const ACTIONS: Record<string, [does: string, load: () => Promise<Action>]> = {
  enter: ['attach', async () => (await actions()).attach],
  s: ['send', async () => (await actions()).send],
  n: ['new task', async () => (await actions()).newTask],
  d: ['diff', async () => (await import('./review.ts')).review],
  h: ['handoff', async () => (await actions()).handoff],
  w: ['allow host', async () => (await actions()).allow],
  x: ['stop', async () => (await actions()).stop],
};
/** The first frame waits this long for the sandboxes' answers, so that its order is right. */
const FIRST_ANSWERS_MS = 50;
const NOTIFY_EVERY_MS = 5000;

export class Dashboard {
  private readonly context: Context;
  private readonly overview: Overview;
  private readonly screen: Screen;
  private readonly left = deferred<void>();
  private readonly givenUp = new AbortController();
  /** Each with its title. */
  private readonly background = new Map<Promise<unknown>, string>();
  /** Failures and warnings that the user has not read yet. */
  private readonly unread: Page[] = [];
  private readonly notifiedAt = new Map<string, number>();
  private isBusy = false;

  constructor(context: Context, overview: Overview) {
    this.context = context;
    this.overview = overview;
    overview.onChange = (news) => {
      this.screen.redraw();
      if (news) this.notify(news.row, news.before);
    };
    const shown: [string, string][] = [
      ['↑↓', 'select'],
      ...Object.entries(ACTIONS).map(([key, [does]]): [string, string] => [key, does]),
      ['q', 'quit'],
    ];
    this.screen = new Screen(
      this.overview,
      { shown, press: (key, row) => this.press(key, row) },
      painter(!context.env.NO_COLOR),
    );
  }

  async run(signal: AbortSignal): Promise<void> {
    const { log } = this.context;
    await within(FIRST_ANSWERS_MS, this.overview.ready);
    this.screen.open();
    await Promise.race([this.left.promise, interruption(signal)]);
    this.screen.close();
    // A start or a prompt that is under way would be dropped with this process.
    for (const title of this.background.values()) log.info(`${title}… Ctrl-C gives up on it.`);
    void interruption(signal).then((reason) => this.givenUp.abort(reason));
    await Promise.all([...this.background.keys(), this.overview.close()]);
    for (const { title, quote = [] } of this.unread) log.warn([title, ...quote].join('\n'));
    signal.throwIfAborted();
  }

  private press(key: string, row: Row | undefined): void {
    if (key === 'ctrl+c' || (key === 'q' && !this.isBusy)) this.left.resolve();
    const load = Object.hasOwn(ACTIONS, key) ? ACTIONS[key]?.[1] : undefined;
    if (key === 'e' && this.unread.length > 0) void this.exclusively(async () => undefined);
    if (load && !row) this.screen.say('That key is for a sandbox, and there is none yet.');
    if (load && row) {
      const scene = this.sceneFor({ ...row });
      void this.exclusively(async () => (await load())(scene));
    }
  }

  private sceneFor(row: Row): Scene {
    const { context, screen } = this;
    const log = new Log(({ level, text }) => {
      // The summary of a run that has just been stopped is replayed too. The row shows as much.
      if (level === 'warning' || (level === 'replay' && /^\[sandy\] (Warning|Error):/m.test(text)))
        this.unread.push({ title: `A warning about ${nameOf(row)}`, quote: [text] });
      else if (level === 'info') screen.say(`${nameOf(row)}:`, text);
    });
    return {
      // A launch changes its context's environment.
      context: { ...context, env: { ...context.env }, log },
      screen,
      signal: this.givenUp.signal,
      row,
      sandbox: { id: row.id, workspace: row.workspace, task: row.task },
      inBackground: (title, work) => {
        screen.say(`${title}…`);
        const done: Promise<unknown> = this.outcomeOf(`${title} failed`, work).then((text = `${title} failed.`) => {
          this.background.delete(done);
          // No screen opens by itself, since it would take keys that were meant for another.
          screen.say(this.unread.length > 0 ? `${text} Press e to read more.` : text);
        });
        this.background.set(done, title);
      },
    };
  }

  private async exclusively(action: () => Promise<string | undefined>): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    const text = await this.outcomeOf('That did not work', action());
    while (this.unread[0]) {
      await this.screen.read(this.unread[0]);
      this.unread.shift();
    }
    this.isBusy = false;
    if (text) this.screen.say(text);
  }

  private async outcomeOf(title: string, work: Promise<string | undefined>): Promise<string | undefined> {
    try {
      return await work;
    } catch (error) {
      const { message, fix } = asSandyError(error);
      this.unread.push({ title, quote: [message, fix] });
      return undefined;
    } finally {
      this.overview.refresh();
    }
  }

  /** Through the terminal, so that it also reaches a user who is on SSH. */
  private notify(row: Row, before: Activity): void {
    const news =
      row.activity === 'waiting' ? 'needs you' : row.activity === 'idle' && before === 'working' && 'has finished';
    if (!news || performance.now() - (this.notifiedAt.get(row.id) ?? -Infinity) < NOTIFY_EVERY_MS) return;
    this.notifiedAt.set(row.id, performance.now());
    if (this.screen.isOpen) terminal.notify(`${nameOf(row)} ${news}`);
  }
}
