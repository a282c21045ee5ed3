/* The journal keeps the master's named channels in a SQLite file, so that a program which is run
 * again goes on where it was stopped. docs/journal.md says what is promised, and describes the
 * file.
 *
 * A named channel is journaled if the master owns it and it is not a custom channel. It gets its
 * items from the journal when it gets its name, from rchan_channel_named or rchan_publish. It
 * starts open, with the items that were leased at its head. No operation on it is answered before
 * the changes so far are committed, even if its timeout has run out or its call is cancelled.
 *
 * A put into such a channel gives RCHAN_UNSUPPORTED if the item holds a handle other than an array,
 * and RCHAN_LIMIT if the item has more than 900 MB. If the file cannot be written, the journal
 * stops, and every operation on its channels gives RCHAN_IO from then on. The file still has all
 * that was acknowledged. */
#ifndef RCHAN_JOURNAL_H
#define RCHAN_JOURNAL_H

#include <rchan/value.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero is the default of every field. */
typedef struct rchan_journal_options {
    bool retry_failed; /* the items that earlier runs set aside return to their channels */
} rchan_journal_options;

/* rchan_journal_open(const char *path, const rchan_journal_options *options) opens a journal, and
 * creates the file if there is none. It reads the whole file. Call it once, before any channel has
 * a name. Call it before rchan_init if guests could name one first: on a worker it does nothing. A
 * child that is forked afterwards cannot use the journal. rchan_shutdown closes the journal, and
 * gives RCHAN_IO if the journal had stopped.
 *
 * If another process has the file open, it waits for 2 s and then gives RCHAN_TIMEOUT. Gives
 * RCHAN_UNSUPPORTED if a later rchan wrote the file, and RCHAN_IO if it is damaged, is not a
 * journal, or cannot be read and written. The file is then left as it was. */
#define rchan_journal_open(...) rchan_journal_open_sized(__VA_ARGS__, sizeof(rchan_journal_options))
rchan_status rchan_journal_open_sized(const char *path, const rchan_journal_options *options,
                                      size_t options_size);

/* Works as rchan_put_many does, but leaves out the inputs that earlier runs have put. Any process
 * may call it. If this call gave the channel a value n times in some earlier run, then the first n
 * equal values of this run are left out, and later ones are added. *moved counts the values that
 * were added or left out, and *added only the first kind. `added` may be NULL. If the channel is
 * not journaled, every value is added. */
rchan_status rchan_put_inputs(rchan_channel *channel, rchan_value *const *values, size_t count,
                              int timeout_ms, size_t *moved, size_t *added);

/* The next two calls let the master keep tables of its own in the journal, such as its results.
 * Both give RCHAN_INVALID unless this process has a journal open, and if SQLite refuses the
 * statement. A statement cannot begin or end a transaction, use PRAGMA, ATTACH or a temporary
 * table, or change the journal's own tables, which are `items`, `inputs` and any whose name starts
 * with `rchan_`. No put is committed while a statement runs.
 *
 * The items of a list are the parameters ?1, ?2 and so on, and any other value is ?1. Parameters
 * that are left over are NULL. A list or a map within the list becomes the text that
 * rchan_value_json gives, which leaves out any bytes in it. The SQL function rchan_checksum(...)
 * gives an integer that depends on all its arguments, to detect damage. */

/* Runs one statement in a transaction of its own, and waits until that is committed. `parameters`
 * and `rows` may be NULL. *rows is a list that has a list for each row. */
rchan_status rchan_journal_sql(rchan_value **rows, const char *statement,
                               const rchan_value *parameters);

/* Has a statement run for each item that is put into the channel from now on, with the item as its
 * parameters, in the transaction that commits the put. If the statement fails, the journal stops. A
 * put of an item that holds an array gives RCHAN_UNSUPPORTED. The master must own the channel,
 * which can have only one such statement. The channel needs no name. Without one its items are not
 * kept, but it answers and fails as a journaled channel does.
 */
rchan_status rchan_journal_on_put(rchan_channel *channel, const char *statement);

#ifdef __cplusplus
}
#endif
#endif
