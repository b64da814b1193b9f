// Every page works without this. It adds the keys of a review, and the button that prints.
document.querySelector("[data-print]")?.addEventListener("click", () => print());

document.addEventListener("keydown", (event) => {
  const withControl = event.ctrlKey || event.metaKey;
  const isTyping = event.target.matches("input, textarea, select");
  if (event.repeat || event.altKey || (isTyping && !withControl)) return;
  const keys = (withControl ? "Control+" : "") + event.key;
  const control = [...document.querySelectorAll("[aria-keyshortcuts]")].find(
    (each) => each.getAttribute("aria-keyshortcuts") === keys,
  );
  if (!control) return;
  event.preventDefault();
  control.matches("textarea") ? control.focus() : control.click();
});
