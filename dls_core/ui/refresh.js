// Only the browser knows whether a dialog or a menu is open, or whether someone is typing.
window.dlsRefreshTimer ??= setInterval(() => {
  const busy = document.querySelector(
    '[role="dialog"], [role="listbox"], textarea:focus, input:focus:not([type="checkbox"], [role="combobox"])'
  );
  const idle = document.querySelector('[data-test-script-state="notRunning"]');
  const wanted = document.querySelector(".st-key-url_refresh input:checked");
  if (wanted && idle && !busy && !document.hidden && !String(getSelection())) {
    document.querySelector(".st-key-refresh_now button")?.click();
  }
}, 10000);
