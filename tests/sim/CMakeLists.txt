add_executable(census census.c)
target_link_libraries(census PRIVATE rchan_objects)

add_library(simulated_cluster OBJECT world.c network.c faults.c)
add_library(random_users OBJECT seeds.c main.c users.c history.c)
add_library(journal_users OBJECT seeds.c journal/runs.c journal/script.c journal/store.c)
add_library(race_lesson OBJECT ${PROJECT_SOURCE_DIR}/examples/lessons/5_race.c
                              ${PROJECT_SOURCE_DIR}/examples/lessons/simulated.c)
foreach(part simulated_cluster random_users journal_users race_lesson)
  target_link_libraries(${part} PRIVATE rchan_objects)
endforeach()
target_link_options(random_users INTERFACE LINKER:--wrap=clock_gettime)
target_link_options(journal_users INTERFACE LINKER:--wrap=clock_gettime)

# `objects` are the library's object files, or a mutant's.
function(add_simulator name program objects)
  get_target_property(libraries rchan_objects INTERFACE_LINK_LIBRARIES)
  add_executable(${name} ${objects})
  target_link_libraries(${name} PRIVATE simulated_cluster ${program} ${libraries})
  if(name MATCHES ^lesson)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  endif()
endfunction()

add_simulator(simulate random_users $<TARGET_OBJECTS:rchan_objects>)
add_simulator(simulate_journal journal_users $<TARGET_OBJECTS:rchan_objects>)
add_simulator(lesson5 race_lesson $<TARGET_OBJECTS:rchan_objects>)

# Builds without_RULE: the simulator with `program`, on a copy of one file in which the text `before`
# is replaced by `after`. tests/cli/test_simulation.py checks that each such mutant fails.
function(add_mutant rule file before after)
  set(original ${PROJECT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} text)
  string(REPLACE "${before}" "${after}" mutated "${text}")
  if(mutated STREQUAL text)
    message(FATAL_ERROR "${file} no longer has the text that the mutant ${rule} changes")
  endif()
  file(GENERATE OUTPUT without_${rule}.c CONTENT "${mutated}")
  add_library(mutant_${rule} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/without_${rule}.c)
  target_link_libraries(mutant_${rule} PRIVATE rchan_objects)
  set(objects $<TARGET_OBJECTS:mutant_${rule}>
              $<FILTER:$<TARGET_OBJECTS:rchan_objects>,EXCLUDE,/${file}>)
  add_simulator(without_${rule} ${program} "${objects}")
  if(rule STREQUAL pin)
    add_simulator(lesson5_without_pin race_lesson "${objects}")
  endif()
endfunction()

if(NOT RCHAN_SANITIZE)
  set(program random_users)
  add_mutant(pin runtime/core/core.c "references_lend(core, message);" "")
  add_mutant(fence runtime/core/core.c "be dead. */
    if (core->halted || peer->state == PEER_GONE) {" "*/ if (core->halted) {")
  add_mutant(sync runtime/core/barrier.c "= peer->was_sent_add &&" "= false &&")
  add_mutant(late_unpin runtime/core/references.c "if (use->id.owner == owner)
            drop_pins(core, use, false);" "for (struct pin *pin = find_pin(use, owner); pin || use->id.owner == owner;) {
            if (pin) remove_pin(core, use, pin);
            use->id.owner == owner ? drop_pins(core, use, false) : references_delete_if_unused(core, use);
            break; }")
  add_mutant(newest_epoch runtime/core/barrier.c "peer->settled_epoch < core->epoch)
            return;
    members_broadcast(core, (struct message){MESSAGE_PURGE, .barrier = {core->epoch}});"
             "peer->settled_epoch < message->barrier.epoch)
            return;
    members_broadcast(core, (struct message){MESSAGE_PURGE, .barrier = {message->barrier.epoch}});")

  add_mutant(order channels/queue_items.c
             "bool is_stored = item_buffer_push(&queue->buffer, value, is_view);"
             "struct item *item = malloc(sizeof *item);
    bool is_stored = item;
    wrap(queue, item, is_view ? value_from_view(value) : retained(value));
    DL_PREPEND(queue->returned, item);")
  add_mutant(requeue channels/queue_items.c "DL_PREPEND_ELEM(queue->returned, successor, item);
            queue->length++;" "(void)successor; rchan_release(unwrap(queue, item));")
  add_mutant(one_step_reply channels/queue.c "queue_end_lease(jobs->state, job, SIZE_MAX, NULL, ONE_ATTEMPT);"
             "queue_return_lease(jobs->state, job, NULL);")
  add_mutant(prefix channels/queue.c "pipeline->stored - putter->put.stored != putter->put.first"
             "false")
  add_mutant(buffer_first runtime/core/pipeline.c "next = pipeline->sibling;
        send_buffer(core, pipeline);" "next = pipeline->sibling; (void)core;")
  add_mutant(exact_count runtime/core/pipeline.c "MAX(MIN(request->stored, batch->count - 1), 0)" "0")

  # `jobs` is never NULL. These two mention it so that the parameter is not unused.
  add_mutant(own_close channels/lease_puts.c " && channel != jobs" " && jobs")
  add_mutant(other_close channels/lease_puts.c "queue->closed.status && channel != jobs" "!jobs")
  add_mutant(overfill channels/lease_puts.c "if (!queue_push(channel_of_put(core, puts, i)->state,"
             "for (struct queue *queue = channel_of_put(core, puts, i)->state; queue; queue = NULL)
        if (queue->length < queue->capacity && !queue_push(queue,")
  add_mutant(all_or_none channels/lease_puts.c "queue_mark(channel->state);"
             "queue_push(channel->state, puts.items[i], false);
        on_change(channel);
        if (i + 1 == puts.count) puts.count = 0;")
  add_mutant(other_taker channels/retries.c "if (has_failed_it)" "if (false)")
  add_mutant(advice channels/retries.c "queue_fields_of(request).take.timing == TAKE_MAY_WAIT" "false")

  # These two break an invariant that the library asserts.
  add_mutant(serving channels/queue.c
             "serve_waiters(core, object); /* a returned item or a notice may have a taker */"
             "assert_invariants(object);")
  add_mutant(sending runtime/core/references.c "core_send_and_unlock(reference->core);"
             "core_unlock(reference->core);")

  set(program journal_users)
  add_mutant(commit_first channels/journal/changes.c "DL_APPEND(group->replies, reply);"
             "(void)group; owner_send_reply(core, reply, RCHAN_OK, NULL);")
  add_mutant(own_group channels/journal/changes.c
             "journal->has_changes ? &journal->open : &journal->committing"
             "journal->is_committing ? &journal->committing : &journal->open")
  add_mutant(failed_commit channels/journal/changes.c "journal->failure ? RCHAN_IO : RCHAN_OK"
             "RCHAN_OK")
  add_mutant(recorded_finish channels/queue_items.c "rchan_release(remove_item(queue, item));"
             "rchan_release(unwrap(queue, item));")
  add_mutant(input_count channels/journal/inputs.c "entries[first].removed++;" "")
endif()
