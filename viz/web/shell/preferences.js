// Units and theme belong to the person, not to the view, so the browser keeps them.

/** @param {string} key */
export function preferred(key) {
  try {
    return localStorage.getItem(`ridethrough.${key}`);
  } catch {
    return null;
  }
}

/** @param {string} key @param {string} value */
export function prefer(key, value) {
  try {
    localStorage.setItem(`ridethrough.${key}`, value);
  } catch {
    // Storage is switched off, so the choice lasts only as long as the page.
  }
}

/** Light or dark, as was chosen, or else as the system has it. */
export function startingTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  return preferred("theme") ?? system;
}
