// What the pages keep in localStorage. If the browser blocks it, reads give null and writes are lost.

export function readText(key) {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

/** Store `text` under `key`. A null `text` removes the entry. */
export function writeText(key, text) {
  try {
    if (text === null) localStorage.removeItem(key);
    else localStorage.setItem(key, text);
  } catch {}
}

/** Return the object that is stored under `key`, or an empty one. */
export const readRecord = (key) => JSON.parse(readText(key) ?? "{}");

/** Set `field` of the object under `key` to `value`. An undefined `value` removes the field. */
export const updateRecord = (key, field, value) => writeText(key, JSON.stringify({ ...readRecord(key), [field]: value }));

/** Return the names of the judges who have used `sharedPath` in this browser, by their links. */
export const readJudges = (sharedPath) => readRecord(`judges:${sharedPath}`);

/** Record that the judge with `link` and `name` is the latest to use `sharedPath` in this browser. */
export function rememberJudge(sharedPath, link, name) {
  writeText(sharedPath, link);
  writeText(link, sharedPath);
  updateRecord(`judges:${sharedPath}`, link, name);
}
