/** The service worker's entry. Each import adds the listeners for one job. */

import "./offline.ts";
import "./push.ts";
