if (!window.dlsRefreshTimer) {
  // Only the browser knows whether a dialog or a menu is open, or whether someone is typing.
  const refresh = () => {
    const busy = document.querySelector(
      '[role="dialog"], [role="listbox"], textarea:focus, input:focus:not([type="checkbox"], [role="combobox"])'
    );
    const idle = document.querySelector('[data-test-script-state="notRunning"]');
    const wanted = document.querySelector(".st-key-url_refresh input:checked");
    if (wanted && idle && !busy && !document.hidden && !String(getSelection())) {
      document.querySelector(".st-key-refresh_now button")?.click();
    }
  };
  const countDown = () => {
    clearInterval(window.dlsRefreshTimer);
    window.dlsRefreshTimer = setInterval(refresh, 10000);
  };
  // The page looks idle until the server answers a click, and a refresh just then would cancel the click.
  for (const action of ["pointerdown", "click", "keydown"]) window.addEventListener(action, countDown, true);
  countDown();
}
