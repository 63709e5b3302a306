// Choosing from a list by typing. A browser's own way forgets the letters so far when the list is
// drawn anew, as the form's are after each choice, and "room" would end at "Meter".

const PAUSE_MS = 1000;

/** A listener for `keydown`, on what holds the lists. */
export function typeAhead() {
  let [typed, typedAt] = ["", 0];
  return (event) => {
    const { target, key, timeStamp } = event;
    const isLetter = key.length === 1 && !(event.ctrlKey || event.metaKey || event.altKey);
    if (key !== "Shift" && (!isLetter || timeStamp - typedAt > PAUSE_MS)) typed = "";
    // A space by itself opens the list.
    if (!isLetter || !target.matches("select") || typed + key === " ") return;
    event.preventDefault();
    [typed, typedAt] = [typed + key.toLowerCase(), timeStamp];
    // One letter, again and again, goes through all that start with it.
    const isCycling = new Set(typed).size === 1;
    const [options, from] = [[...target.options], target.selectedIndex + Number(isCycling)];
    const found = [...options.slice(from), ...options].find(({ text }) =>
      text.toLowerCase().startsWith(isCycling ? typed[0] : typed),
    );
    if (!found || found.selected) return;
    found.selected = true;
    target.dispatchEvent(new Event("change", { bubbles: true }));
  };
}
