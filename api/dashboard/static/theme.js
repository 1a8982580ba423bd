// Light or dark: the system's choice, until the button makes another.

const KEY = "fleetgauge-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function followTheme(button) {
  const systems = () => (system.matches ? "dark" : "light");
  const inUse = () => localStorage.getItem(KEY) ?? systems();
  const other = () => (inUse() === "dark" ? "light" : "dark");
  function apply() {
    document.documentElement.dataset.theme = inUse();
    button.textContent = other() === "dark" ? "Dark" : "Light";
    button.setAttribute("aria-label", `${button.textContent} theme`);
    dispatchEvent(new Event("themechange"));
  }
  button.addEventListener("click", () => {
    if (other() === systems()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
