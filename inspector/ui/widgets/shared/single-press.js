/**
 * Handlers for a button that moves on to something new. The second click of a double click, and the repeats of a held
 * Enter, would act on what the user has not yet seen or heard, so they do nothing.
 */
export function singlePress(action) {
  return {
    onclick: ({ detail }) => detail <= 1 && action(),
    onmousedown: (event) => event.detail > 1 && event.preventDefault(), // nor do they take the focus
    onkeydown: (event) => event.repeat && event.key === "Enter" && event.preventDefault(),
  };
}
