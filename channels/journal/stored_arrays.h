/* How the journal stores the arrays of an item, which its MessagePack only mentions. They become
 * one MessagePack list, which has a list of a dtype, a shape and the elements for each array. */
#pragma once

#include "runtime/calls/kind.h"

/* Makes that list from an item that holds no other handles. */
rchan_status stored_arrays_pack(rchan_value **out, const rchan_value *item);

/* Makes the item from views of its stored parts. `arrays` is empty if the item has none. */
rchan_status stored_arrays_join(rchan_value **out, rchan_value item, rchan_value arrays);
