use omp_host::http::CA_FILE;
use omp_host::settings::{Area, Setting};

pub const AREA: Area = Area::new("Network", &[&FIRST_EVENT_TIMEOUT, &IDLE_TIMEOUT, &CA_FILE]);

pub const FIRST_EVENT_TIMEOUT: Setting<u32> = Setting::new(
    "providers.streamFirstEventTimeoutSeconds",
    || 600,
    "How long a model may take to begin its reply before the request is sent again. 0 waits for ever.",
);

pub const IDLE_TIMEOUT: Setting<u32> = Setting::new(
    "providers.streamIdleTimeoutSeconds",
    || 300,
    "How long a reply may fall silent (twice this, if the server pings) before the request is sent again. \
     0 waits for ever.",
);
