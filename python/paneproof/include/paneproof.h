/* The C interface of paneproof. Generated from rust/capi by `make header`; do not edit. */

#ifndef PANEPROOF_H
#define PANEPROOF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call went. `paneproof_reason` and `paneproof_message` say more.
typedef enum paneproof_status {
  // Done; or, from a proof, live.
  PANEPROOF_OK = 0,
  // tmux or the system failed.
  PANEPROOF_FAILED = 1,
  // An argument is null, malformed or past a limit.
  PANEPROOF_INVALID = 2,
  // There is positive evidence that the occupant is gone.
  PANEPROOF_GONE = 3,
  // The pane has another occupant or owner. Nothing was done.
  PANEPROOF_CHANGED = 4,
  // Nothing is known, and nothing was done.
  PANEPROOF_UNAVAILABLE = 5,
  // A witness failed, or the pane is the caller's own. Nothing was done.
  PANEPROOF_REFUSED = 6,
  // The action may or may not have happened.
  PANEPROOF_OUTCOME_UNKNOWN = 7,
  // The pane is gone, but some of its processes run on, or cannot be seen from here.
  PANEPROOF_SURVIVORS = 8,
} paneproof_status;

// One occupant of one pane. Threads may share it.
typedef struct paneproof_pin paneproof_pin;

// A way to one server. Threads may share it.
typedef struct paneproof_tmux paneproof_tmux;

// Follows one server's panes. For one thread at a time.
typedef struct paneproof_watcher paneproof_watcher;

// One thing that a sync found.
typedef struct paneproof_event {
  // `appeared`, `exited`, `replaced`, `moved`, `changed`, `unavailable` or `restored`.
  const char *kind;
  // The pane's id; NULL for the last two kinds.
  const char *pane_id;
  // The text of the pane's pin; NULL if there is no pane or its process cannot be read.
  const char *pin_text;
  // The pane's pid, or 0.
  uint32_t pid;
} paneproof_event;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". Never freed.
const char *paneproof_version(void);

// Opens a way to the server on `socket_path`, or with NULL to the default one. Sends nothing.
// Each request has `timeout` seconds.
enum paneproof_status paneproof_open(const char *socket_path,
                                     double timeout,
                                     struct paneproof_tmux **out);

// Frees `tmux`. Its pins and watchers stay valid.
void paneproof_close(struct paneproof_tmux *tmux);

// Freezes the live pane `pane_id`, such as "%3".
enum paneproof_status paneproof_pin_pane(const struct paneproof_tmux *tmux,
                                         const char *pane_id,
                                         struct paneproof_pin **out);

// Reads a pin's text, from this interface or any other.
enum paneproof_status paneproof_pin_parse(const char *text, struct paneproof_pin **out);

// The pin's text, valid until the pin is freed; NULL for NULL.
const char *paneproof_pin_text(const struct paneproof_pin *pin);

// Frees `pin`.
void paneproof_pin_free(struct paneproof_pin *pin);

// What is true of `pin` now: OK (live), GONE, CHANGED or UNAVAILABLE.
enum paneproof_status paneproof_prove(const struct paneproof_tmux *tmux,
                                      const struct paneproof_pin *pin);

// Kills `pin` if it and `witness_count` witnesses still hold. With `reap` its processes end too,
// after at most `grace` seconds. After OK the reason is `killed` or `already_gone`.
enum paneproof_status paneproof_kill(const struct paneproof_tmux *tmux,
                                     const struct paneproof_pin *pin,
                                     const struct paneproof_pin *const *witnesses,
                                     size_t witness_count,
                                     bool reap,
                                     double grace);

// The stable word for this thread's last status, such as `absent` or `timeout`, or "".
// Valid until the thread's next call that returns a status.
const char *paneproof_reason(void);

// The same in a sentence for people, or "". Valid as long as the reason.
const char *paneproof_message(void);

// Starts a watcher that sees any change within `refresh` seconds.
enum paneproof_status paneproof_watch(const struct paneproof_tmux *tmux,
                                      double refresh,
                                      struct paneproof_watcher **out);

// A descriptor that is readable when a sync is due; -1 for NULL. Do not read or close it.
int paneproof_watcher_fd(const struct paneproof_watcher *watcher);

// Gives what has happened since the last sync, valid until the next. With `fresh`, tmux is asked
// whatever the kernel says. An outage is an event, not a failure.
enum paneproof_status paneproof_watcher_sync(struct paneproof_watcher *watcher,
                                             bool fresh,
                                             const struct paneproof_event **events,
                                             size_t *count);

// As `paneproof_prove`, but it asks tmux only if the kernel shows that something has changed.
enum paneproof_status paneproof_watcher_prove(struct paneproof_watcher *watcher,
                                              const struct paneproof_pin *pin);

// Frees `watcher` and closes its descriptor.
void paneproof_watcher_free(struct paneproof_watcher *watcher);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PANEPROOF_H */
