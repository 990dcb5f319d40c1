// What acb/packing.py writes into limits.json at packing. Sizes are as Operit counts them.

export const handoffTokens: number;
export const coldTokens: number;
/** The seconds for which a cache lasts. The first row whose pattern fits the model counts. */
export const lifetimes: { models: string; seconds: number; withHourSwitch: number }[];
/** The providers that run on the phone, and send no bill. */
export const onPhone: string[];
