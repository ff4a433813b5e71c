// A user's drafts, kept in this tab until they sign out. Each has its own entry, so that one which is too large to
// keep costs no other.
import { stored } from "./session.js";

/**
 * @typedef {object} Source What a draft begins with.
 * @property {string} script
 * @property {JSONText} [input] As it was typed.
 * @property {string[]} [tools] The patterns of the only tools that it may use.
 * @property {string} [title]
 * @property {{name: string, description: string}} [save] Of the tool that it is to become.
 *
 * @typedef {Source & {id: number, includeResults?: boolean, background?: boolean}} Draft
 */

// A comment at its top would name every run that began with it.
const example = `const tools = toolmesh.discover("search", 5);
return tools.map(tool => tool.name);

// Write JavaScript or TypeScript.
// Call a tool with: await toolmesh.name({ ... })
`;
/** So many closed drafts can be reopened. */
const maxClosed = 20;

/**
 * Stores a value, and says whether there was room.
 * @param {ReturnType<typeof stored>} entry
 * @param {object} value
 */
export function keep(entry, value) {
  try {
    entry.set(value);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {Partial<Source>} one
 * @param {Partial<Source>} other
 */
export const isSame = (one, other) => one.script === other.script && (one.input ?? "") === (other.input ?? "") &&
  one.tools?.join() === other.tools?.join();

/** @param {Source} draft */
const isUnwritten = ({ script, input }) => (script === example || !script.trim()) && !input?.trim();

/** @param {Me} me */
export const hasDrafts = (me) => !loadDrafts(me).open.every(isUnwritten);

/** @param {Me} me */
export function loadDrafts({ user }) {
  const index = stored(`drafts:${user}`);
  const entryOf = (/** @type {number} */ id) => stored(`draft:${id}:${user}`);
  const runOf = (/** @type {Draft} */ { id }) => stored(`run:${id}:${user}`);
  /** @type {(ids?: number[]) => Draft[]} */
  const read = (ids = []) => ids.map((id) => entryOf(id).get()).filter(Boolean);

  const before = index.get() ?? {};
  const open = read(before.open);
  const closed = read(before.closed);
  /** @type {Set<Draft>} Those that a reload would lose. */
  const unkept = new Set();
  let lastId = before.lastId ?? 0;
  let current = open.find(({ id }) => id === before.current) ?? open[0];

  /** @param {Draft} draft */
  function save(draft) {
    const ids = (/** @type {Draft[]} */ list) => list.map(({ id }) => id);
    const listed = keep(index, { open: ids(open), closed: ids(closed), current: current.id, lastId });
    if (keep(entryOf(draft.id), draft) && listed) unkept.delete(draft);
    else unkept.add(draft);
  }

  /** @param {Draft} draft */
  function select(draft) {
    current = draft;
    save(draft);
    return draft;
  }

  /** @param {Source} source */
  function add(source) {
    const draft = { ...source, id: ++lastId };
    open.push(draft);
    return select(draft);
  }

  /** @param {Draft} draft */
  function forget(draft) {
    entryOf(draft.id).clear();
    runOf(draft).clear();
    unkept.delete(draft);
  }

  /** @param {Draft} draft */
  function close(draft) {
    const at = open.indexOf(draft);
    open.splice(at, 1);
    if (isUnwritten(draft) && !runOf(draft).get()) forget(draft);
    else closed.push(draft);
    for (const oldest of closed.splice(0, closed.length - maxClosed)) forget(oldest);
    if (open.length === 0) add({ script: "" });
    else select(current === draft ? open[Math.max(at - 1, 0)] : current);
  }

  function reopen() {
    const draft = closed.pop();
    if (!draft) return;
    open.push(draft);
    select(draft);
  }

  /**
   * Adds a draft that was asked for elsewhere. It takes the place of the example alone.
   * @param {Source} source
   */
  function bring(source) {
    const [first] = open;
    const onlyExample = open.length === 1 && isUnwritten(first) && !runOf(first).get();
    const draft = add(source);
    if (onlyExample) close(first);
    return draft;
  }

  if (open.length === 0) {
    // A tab that has been open since an earlier version has its one draft here.
    const single = stored("draft").get();
    add(single?.user === user ? { script: single.script, input: single.input } : { script: example });
  }
  return { open, closed, unkept, current: () => current, runOf, save, select, add, bring, close, reopen };
}
