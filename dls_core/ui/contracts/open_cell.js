// A grid sends an open cell only after the click that closes it, and the buttons may then move.
// So that click is held back, and given to its button once the page has the edit.
if (!window.dlsWaitsForCells) {
  window.dlsWaitsForCells = true;
  let waiting = false;
  addEventListener("pointerdown", (event) => {
    const holder = event.target.closest?.('[data-testid="stButton"]')?.closest('[class*="st-key-"]');
    if (waiting || !holder || !document.querySelector("#portal textarea, #portal input")) return;
    const key = [...holder.classList].find((name) => name.startsWith("st-key-"));
    waiting = true;
    let quietTicks = 0;
    const timer = setInterval(() => {
      quietTicks = document.querySelector('[data-test-script-state="notRunning"]') ? quietTicks + 1 : 0;
      if (quietTicks !== 6) return;
      clearInterval(timer);
      waiting = false;
      document.getElementsByClassName(key)[0]?.querySelector("button")?.click();
    }, 100);
  }, true);
  addEventListener("click", (event) => {
    if (waiting && event.target.closest?.('[data-testid="stButton"]')) event.stopPropagation();
  }, true);
}
