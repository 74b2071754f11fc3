/** Colours that stay apart for colour-blind viewers. Orange is kept for anomalies alone. */

export interface Palette {
  ramp: string[];
  categories: string[];
  neutral: string;
  anomaly: string;
}

export const RAMP_STOPS = 9;

// Either way, the high end of the ramp is the one that stands out from the background.
const DARK: Palette = {
  ramp: [
    "#3d63d8",
    "#3a7fe0",
    "#339bdf",
    "#2fb4d4",
    "#3ec9bd",
    "#6cd99f",
    "#a5e386",
    "#d9e97c",
    "#fdf0a0",
  ],
  categories: [
    "#56b4e9",
    "#f0e442",
    "#00b884",
    "#e08bbb",
    "#5f6ff0",
    "#d7dde8",
    "#b08f4e",
    "#7fe3e0",
    "#b583f5",
    "#9bd156",
  ],
  neutral: "#69748a",
  anomaly: "#ff7a45",
};

const LIGHT: Palette = {
  ramp: [
    "#6cb8ea",
    "#4b9fe3",
    "#3785d8",
    "#356ac9",
    "#404fb4",
    "#48369a",
    "#47227b",
    "#3c1259",
    "#290836",
  ],
  categories: [
    "#0072b2",
    "#c9b000",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#3b4252",
    "#6b3fa0",
    "#8a6a2f",
    "#00a5b5",
    "#76a822",
  ],
  neutral: "#9aa3b2",
  anomaly: "#e04f16",
};

export function paletteFor(dark: boolean): Palette {
  return dark ? DARK : LIGHT;
}
