const SYSTEMS = ["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"];

/** A name for this device that its owner would recognise. */
export const SYSTEM = SYSTEMS.find((name) => navigator.userAgent.includes(name));
