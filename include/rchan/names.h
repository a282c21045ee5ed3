/* Named channels. A name lets any process find a channel without being sent its handle. Any text
 * except "" can be a name.
 *
 * The master keeps the table of names, so each call here waits for the master's answer. The master
 * also holds every named channel, which keeps the channel and its items alive while no other
 * process is using it. A name is removed when the owner of its channel is gone. journal.h says how
 * named channels can outlive the master. */
#ifndef RCHAN_NAMES_H
#define RCHAN_NAMES_H

#include <rchan/handle.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives the channel that has this name. If there is none, the master first creates one, which is
 * unbounded and accepts any value. Commands such as `rchan put` create their channels in the same
 * way. */
rchan_status rchan_channel_named(rchan_channel **out, const char *name);

/* Gives a name to an existing channel. Gives RCHAN_INVALID if the name is in use, or if the
 * channel would be journaled and has items already. */
rchan_status rchan_publish(const char *name, rchan_channel *channel);

/* rchan_lookup gives the channel that has this name. rchan_unpublish removes the name and does not
 * close the channel, which lives on while any process holds it. Both give RCHAN_NOT_FOUND if no
 * channel has the name. rchan_unpublish gives RCHAN_INVALID if the name is journaled. */
rchan_status rchan_lookup(rchan_channel **out, const char *name);
rchan_status rchan_unpublish(const char *name);

#ifdef __cplusplus
}
#endif
#endif
