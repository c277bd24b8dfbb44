/* The C interface of paneproof. Generated from rust/capi by `make header`; do not edit. */

#ifndef PANEPROOF_H
#define PANEPROOF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The result of a call. `paneproof_reason` and `paneproof_message` give the details.
typedef enum paneproof_status {
  // The call succeeded. For a proof, the occupant is live.
  PANEPROOF_OK = 0,
  // tmux or the system failed.
  PANEPROOF_FAILED = 1,
  // An argument is null, malformed or past a limit.
  PANEPROOF_INVALID = 2,
  // There is positive evidence that the occupant is gone.
  PANEPROOF_GONE = 3,
  // The pane has another occupant or owner. Nothing was done.
  PANEPROOF_CHANGED = 4,
  // tmux gave no usable answer, and nothing was done. The pane may still exist.
  PANEPROOF_UNAVAILABLE = 5,
  // A witness is not live, or the pane is the caller's own. Nothing was done.
  PANEPROOF_REFUSED = 6,
  // The action may or may not have happened.
  PANEPROOF_OUTCOME_UNKNOWN = 7,
  // The pane is gone, but some of its processes are still running, or cannot be seen from here.
  PANEPROOF_SURVIVORS = 8,
} paneproof_status;

// A reference to one process in one pane, which is called the pane's occupant. Threads may share
// it.
typedef struct paneproof_pin paneproof_pin;

// A client of one tmux server. Threads may share it.
typedef struct paneproof_tmux paneproof_tmux;

// A watcher, which reports changes to one server's panes. Use it from one thread at a time.
typedef struct paneproof_watcher paneproof_watcher;

// One change that a sync has found.
typedef struct paneproof_event {
  // `appeared`, `exited`, `replaced`, `moved`, `changed`, `unavailable` or `restored`.
  const char *kind;
  // The pane's id, or NULL for `unavailable` and `restored`.
  const char *pane_id;
  // The text of the pane's pin, or NULL if the event has no pane or its process cannot be read.
  const char *pin_text;
  // The pid of the pane's process, or 0 if there is none.
  uint32_t pid;
} paneproof_event;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the library's version, such as "0.1.0". Do not free the string.
const char *paneproof_version(void);

// Makes a client of the server on `socket_path`, or of the default server if that is NULL.
//
// This does not contact tmux. Each later request may take `timeout` seconds. Free the client with
// `paneproof_close`.
enum paneproof_status paneproof_open(const char *socket_path,
                                     double timeout,
                                     struct paneproof_tmux **out);

// Frees `tmux`. Its pins and watchers stay valid.
void paneproof_close(struct paneproof_tmux *tmux);

// Makes a pin for the process that is now in the live pane `pane_id`, such as "%3".
//
// Free the pin with `paneproof_pin_free`.
enum paneproof_status paneproof_pin_pane(const struct paneproof_tmux *tmux,
                                         const char *pane_id,
                                         struct paneproof_pin **out);

// Makes a pin from its text, which may come from `paneproof_pin_text` or from any other interface.
enum paneproof_status paneproof_pin_parse(const char *text, struct paneproof_pin **out);

// Returns the pin's text, which stays valid until the pin is freed. Returns NULL if `pin` is NULL.
const char *paneproof_pin_text(const struct paneproof_pin *pin);

// Frees `pin`.
void paneproof_pin_free(struct paneproof_pin *pin);

// Asks tmux what has become of `pin`. Returns OK if it is live, or GONE, CHANGED or UNAVAILABLE.
enum paneproof_status paneproof_prove(const struct paneproof_tmux *tmux,
                                      const struct paneproof_pin *pin);

// Kills the pane of `pin`, provided that the pin still holds and all of `witnesses` are live.
//
// With `reap`, the pane's processes are ended too, and get `grace` seconds to exit before they are
// killed. After OK, the reason is `killed` or `already_gone`.
enum paneproof_status paneproof_kill(const struct paneproof_tmux *tmux,
                                     const struct paneproof_pin *pin,
                                     const struct paneproof_pin *const *witnesses,
                                     size_t witness_count,
                                     bool reap,
                                     double grace);

// Returns a stable word for the cause of this thread's last status, such as `absent` or `timeout`.
//
// The string may be empty. It stays valid until the thread's next call that returns a status.
const char *paneproof_reason(void);

// Returns a message for people about this thread's last status.
//
// The string may be empty. It stays valid until the thread's next call that returns a status.
const char *paneproof_message(void);

// Makes a watcher that sees any change within `refresh` seconds.
//
// Free the watcher with `paneproof_watcher_free`.
enum paneproof_status paneproof_watch(const struct paneproof_tmux *tmux,
                                      double refresh,
                                      struct paneproof_watcher **out);

// Returns a descriptor that is readable when a sync is due, or -1 if `watcher` is NULL.
//
// Do not read from the descriptor, and do not close it.
int paneproof_watcher_fd(const struct paneproof_watcher *watcher);

// Stores the events since the last sync in `events`, and their number in `count`.
//
// The events stay valid until the next sync, or until the watcher is freed. With `fresh`, the
// panes are listed even if no listing is due. An outage is reported as an event, and the call
// still returns OK.
enum paneproof_status paneproof_watcher_sync(struct paneproof_watcher *watcher,
                                             bool fresh,
                                             const struct paneproof_event **events,
                                             size_t *count);

// Returns what `paneproof_prove` would, usually without asking tmux if nothing has changed.
enum paneproof_status paneproof_watcher_prove(struct paneproof_watcher *watcher,
                                              const struct paneproof_pin *pin);

// Frees `watcher` and closes its descriptor.
void paneproof_watcher_free(struct paneproof_watcher *watcher);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PANEPROOF_H */
