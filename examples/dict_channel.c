/* A dictionary as a channel, like Julia's DictChannel: a take waits until its key is there.
 *
 * The channel's state is a pointer to the first entry of a list. put, take and fetch run on the
 * owner. When one of them returns RCHAN_TIMEOUT, rchan keeps the request waiting, and tries it
 * again after each put or take that succeeds. */
#include "example.h"

#include <string.h>

struct entry {
    struct entry *next;
    const char *key;
    rchan_value *value;
};

/* Sets *link to the address of the pointer to the key's entry. If the key has no entry, that is the
 * NULL pointer at the end of the list. */
static rchan_status find(struct entry ***link, const rchan_value *key, void *head) {
    RCHAN_AUTO const char *text = NULL;
    TRY(rchan_unpack(key, &text));
    for (*link = head; **link && strcmp((**link)->key, text) != 0;)
        *link = &(**link)->next;
    return RCHAN_OK;
}

static void remove_entry(struct entry **link) {
    struct entry *entry = *link;
    *link = entry->next;
    rchan_release(entry->key);
    rchan_release(entry->value);
    free(entry);
}

static rchan_status put(const rchan_value *args, rchan_value **result, void *head) {
    (void)result;
    RCHAN_AUTO rchan_value *key = NULL;
    RCHAN_AUTO rchan_value *value = NULL;
    struct entry **link = NULL;
    TRY(rchan_unpack(args, &key, &value));
    TRY(find(&link, key, head));
    if (!*link)
        *link = calloc(1, sizeof **link);
    if (!*link)
        return RCHAN_NO_MEMORY;
    rchan_release((*link)->key);
    rchan_release((*link)->value);
    return rchan_unpack(args, &(*link)->key, &(*link)->value);
}

static rchan_status fetch(const rchan_value *key, rchan_value **result, void *head) {
    struct entry **link = NULL;
    TRY(find(&link, key, head));
    return *link ? rchan_pack(result, (*link)->value) : RCHAN_TIMEOUT;
}

static rchan_status take(const rchan_value *key, rchan_value **result, void *head) {
    struct entry **link = NULL;
    TRY(find(&link, key, head));
    if (!*link)
        return RCHAN_TIMEOUT;
    TRY(rchan_pack(result, (*link)->value));
    remove_entry(link);
    return RCHAN_OK;
}

static rchan_status create(const rchan_value *args, void **head) {
    (void)args;
    *head = calloc(1, sizeof(struct entry *));
    return *head ? RCHAN_OK : RCHAN_NO_MEMORY;
}

static void destroy(void *head) {
    while (*(struct entry **)head)
        remove_entry(head);
    free(head);
}

static rchan_status greet(const rchan_value *args, rchan_value **result, void *context) {
    (void)result, (void)context;
    RCHAN_AUTO rchan_channel *dict = NULL;
    RCHAN_AUTO const char *name = NULL;
    char greeting[64];
    TRY(rchan_unpack(args, &dict));
    TRY(rchan_take_key(dict, "name", RCHAN_FOREVER, &name));
    snprintf(greeting, sizeof greeting, "hello, %s, from worker %d", name, rchan_myid());
    return rchan_put(dict, "greeting", greeting);
}

int main(int argc, char **argv) {
    static const rchan_channel_type dict_type = {"dict", create, destroy, put, take, fetch};
    check(rchan_register_channel_type(&dict_type));
    check(rchan_register("greet", greet, NULL));
    check(rchan_init(argc, argv));
    check(rchan_addprocs(2, NULL));

    RCHAN_AUTO rchan_channel *dict = NULL;
    RCHAN_AUTO const char *greeting = NULL;
    check(rchan_custom_channel_new(&dict, 2, "dict"));
    check(rchan_remote_do(3, "greet", dict));
    check(rchan_put(dict, "answer", 41));
    check(rchan_put(dict, "answer", 42));
    check(rchan_put(dict, "name", "world"));
    check(rchan_take_key(dict, "greeting", RCHAN_FOREVER, &greeting));
    puts(greeting);
    expect(!strcmp(greeting, "hello, world, from worker 3"));

    int answer = 0;
    check(rchan_fetch_key(dict, "answer", 0, &answer));
    printf("the answer is %d\n", answer);
    expect(answer == 42 && rchan_wait_key(dict, "name", 0) == RCHAN_TIMEOUT);
}
