/*
 * The rules of a dynamic filter with no TTL (src/layout/slots_rules.h), for spin.
 *
 * There are two keys and a few slots, which stand for a key's two buckets in each segment. In any
 * segment the keys may be twins, and the second segment may begin at any time. A caller reads one
 * slot at a time, takes any free one, and may stop for ever at any step. Each BREAK_ option leaves
 * out a rule, and must fail.
 */
#ifndef CALLERS
#define CALLERS 2
#endif
#ifndef CALLS
#define CALLS 4
#endif
#define EACH 2 /* slots in the first segment */
#define SLOTS 3
#define END(view) (view == 1 -> EACH : SLOTS)
#define STUCK 3
#define NONE 255

byte print[SLOTS], count[SLOTS];
byte segments = 1; /* also the revision: a view is the number of segments that it has */
bool twins[2];
byte calls, busy;
bool cut;

#define PRINT(key, slot) (twins[(slot) / EACH] -> 1 : (key) + 1)
#define MATCHES(key, slot) (print[slot] == PRINT(key, slot))

/* What users were promised. */
byte held[2];    /* adds that have returned, less removes that have begun */
bool reigns;     /* a caller was told that key 0 is new, and no remove of it has begun since */
byte removing;   /* calls that are removing key 0 */
byte overlapped; /* a bit for each caller whose add of key 0 overlaps one of those */
bool checking;   /* key 0 has been held ever since the check began */
#ifdef COPY
byte copy_print[SLOTS], copy_count[SLOTS], copy_segments = 1;
bool copying, copied; /* key 0 has been held ever since this pass, or the last whole one, began */
byte to_replay[2];    /* adds that have returned since the pass began */
#endif

/* Once there are two matches, `match` is either. */
inline scan(key, from) {
    atomic { slot = from; found = 0; match = 0 };
    do
    :: atomic {
           if
           :: MATCHES(key, slot) -> match = slot; found = 1 + (found > 0)
           :: MATCHES(key, slot) && found -> found = 2
           :: else
           fi;
           slot++;
           if :: slot == END(view) -> slot = 0; break :: else fi }
    od
}

inline add(key, if_absent) {
    do
    :: view = segments;
       scan(key, 0);
       atomic {
           seen = seen || found;
           if
           :: found && if_absent -> break
           :: found && !if_absent && MATCHES(key, match) ->
               count[match] = count[match] + (count[match] < STUCK);
               break
           :: !found ->
               if :: match = 0 :: match = 1 :: view == 2 -> match = 2 fi;
               if
               :: !print[match] -> print[match] = PRINT(key, match); count[match] = 1; break
               :: else
               fi
           :: else
           fi;
           found = 0; match = 0; view = 0 }
    od;
    if
    :: !seen ->
#ifndef BREAK_SECOND_LOOK
       scan(key, 0);
#endif
       atomic {
           seen = found > 1;
           match = 0;
#ifndef BREAK_LATER_SEGMENTS
           found = view < segments };
       atomic {
           seen = seen || (found && MATCHES(key, 2))
#endif
       }
    :: else
    fi
}

inline take(key) {
#ifdef BREAK_TWO_MATCHES
    found = found > 0;
#endif
    if
    :: found == 1 && MATCHES(key, match) && count[match] < STUCK ->
       count[match]--;
       print[match] = (count[match] -> print[match] : 0)
    :: else
    fi
}

/* Callers are all alike, so the first that is idle makes the next call. */
#define MY_TURN (calls < CALLS && (busy & (1 << me) - 1) == (1 << me) - 1)

proctype caller(byte me) provided (!cut) {
    byte view, slot, found, match;
    bit key;
    bool seen, if_absent;
end:
    do
    :: atomic {
           MY_TURN -> calls++; busy = busy | 1 << me;
           if :: key = 0 :: key = 1 fi;
           if :: skip :: key == 0 -> if_absent = true fi;
           overlapped = overlapped | (removing > 0) << me };
       add(key, if_absent);
       atomic {
           if
           :: !seen && key == 0 && !(overlapped >> me & 1) -> assert(!reigns); reigns = true
           :: else
           fi;
           /* An add of absent keys only may be undone if it was new. */
           held[key] = held[key] + (!seen || !if_absent);
#ifdef COPY
           to_replay[key] = to_replay[key] + (!seen || !if_absent);
#endif
           view = 0; slot = 0; found = 0; match = 0;
           key = 0; seen = 0; if_absent = 0;
           overlapped = overlapped & ~(1 << me); busy = busy & ~(1 << me) }
    :: atomic {
           MY_TURN && held[0] + held[1] -> calls++; busy = busy | 1 << me;
           if
           :: held[0] -> key = 0; reigns = false; removing++; overlapped = busy
           :: held[1] -> key = 1
           fi;
           held[key]--;
           checking = checking && held[0];
#ifdef COPY
           copying = copying && held[0];
           copied = copied && held[0];
#endif
           view = segments };
       scan(key, 0);
       atomic {
           take(key);
           removing = removing - (key == 0);
           view = 0; slot = 0; found = 0; match = 0; key = 0;
           overlapped = overlapped & ~(1 << me); busy = busy & ~(1 << me) }
    od
}

#ifndef COPY
proctype checker() {
    byte view, slot, found, match;
end:
    atomic { held[0] -> checking = true; view = segments };
    scan(0, 0);
    atomic { assert(found || !checking); checking = false }
}
#else
/*
 * A sync, an export or a mirror pass copies each slot of its view, and then names that view's
 * segments. Between passes any slot may be copied again, by the kernel or by a pass that dies.
 */
inline copy_slot(at) {
    copy_print[at] = print[at];
    copy_count[at] = count[at]
}

proctype copier() provided (!cut) {
    byte view, slot;
    atomic { copying = held[0] > 0; view = segments; to_replay[0] = 0; to_replay[1] = 0 };
    do
    :: atomic { slot < END(view); copy_slot(slot); slot++ }
    :: else -> break
    od;
    atomic { copy_segments = view; copied = copying; view = 0; slot = NONE };
end:
    do
    :: atomic { copy_slot(0) }
    :: atomic { copy_slot(1) }
    :: atomic { copy_slot(2) }
    od
}

/* After the cut there is one caller, so its calls need no steps. */
inline look(key) {
    found = 0;
    free = NONE;
    for (slot : 0 .. SLOTS - 1) {
        if
        :: MATCHES(key, slot) -> found++; match = slot
        :: !print[slot] -> free = slot
        :: else
        fi
    }
}

inline replay(key) {
    do
    :: to_replay[key] ->
       to_replay[key]--;
       look(key);
       if
       :: found -> count[match] = count[match] + (count[match] < STUCK)
       :: !found && free != NONE -> print[free] = PRINT(key, free); count[free] = 1
       :: else -> held[key] = 0 /* no room */
       fi
    :: else -> break
    od
}

/* The copy has every key that stayed. Once the adds are replayed, removes harm no other key. */
inline go_on_from_copy() {
    for (slot : 0 .. SLOTS - 1) {
        print[slot] = (slot < END(copy_segments) -> copy_print[slot] : 0);
        count[slot] = (print[slot] -> copy_count[slot] : 0)
    }
    look(0);
    assert(found || !copied);
#ifndef BREAK_UNCLEAN
    replay(0);
    replay(1);
#else
    held[0] = copied;
#endif
    do
    :: held[1] -> held[1]--; look(1); take(1)
    :: held[0] > 1 && !held[1] -> held[0]--; look(0); take(0)
    :: else -> break
    od;
    look(0);
    assert(found || !held[0])
}
#endif

proctype grower() provided (!cut) {
    segments = 2
}

init {
    byte slot, found, match, free;
    atomic {
        if :: twins[0] = true :: twins[1] = true :: twins[0] = true; twins[1] = true fi;
        run grower();
        for (slot : 0 .. CALLERS - 1) { run caller(slot) }
#ifdef COPY
        free = run copier()
#else
        run checker()
#endif
    }
#ifdef COPY
    atomic { copier[free]:slot == NONE; cut = true; go_on_from_copy(); skip }
#endif
}
