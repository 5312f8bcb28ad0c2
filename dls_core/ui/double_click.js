// The second click of a double click would act again, or on whatever has taken the button's place.
window.ignoreSecondClick ??= (event) => {
  if (event.detail > 1 && event.target.closest(".stButton button, .stFormSubmitButton button")) {
    event.stopImmediatePropagation();
    event.preventDefault();
  }
};
window.addEventListener("click", window.ignoreSecondClick, true);
