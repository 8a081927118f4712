/// <reference lib="webworker" />

/**
 * The worker is type-checked together with the page. The library above hides the page's overload of this function, so
 * it is declared again.
 */
declare function addEventListener<Type extends keyof WindowEventMap>(
  type: Type,
  listener: (event: WindowEventMap[Type]) => unknown,
  options?: boolean | AddEventListenerOptions,
): void;
