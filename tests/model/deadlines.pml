/*
 * The rules of a dynamic filter with a TTL (src/layout/slots_rules.h, src/kind/dynamic_ttl.c),
 * for spin.
 *
 * There is one key, so a slot is just its deadline. A twin is the same key to every rule here. At
 * any moment time may pass, another key may take an expired slot, the second segment may begin and
 * the first may be deleted. As in counts.pml, a caller may stop for ever at any step, and each
 * BREAK_ option must fail.
 */
#ifndef CALLERS
#define CALLERS 2
#endif
#ifndef CALLS
#define CALLS 3
#endif
#ifndef TICKS
#define TICKS 3
#endif
#define EACH 2 /* slots in the first segment */
#define SLOTS 3
#define END(newest) (newest -> SLOTS : EACH)
#define LIFE 2 /* steps from an add to its deadline */
#define SET_BACK 8

byte deadline[SLOTS];
byte last_end;   /* no key in the first segment outlives this, says its header */
byte newest_end, rises; /* the highest deadline given in the second, and how often that rose */
byte first, last; /* the segments; together also the revision */
byte clock = SET_BACK + 1, ticks, calls;
bool was_set_back, was_corrected;

#define CURRENT (oldest == first && newest == last)
#define MAX(a, b) ((a) > (b) -> (a) : (b))

/* What users were promised, in steps from now. */
byte left;           /* the key is present */
byte left_before;    /* the same, by the promises from before the clock was set back */
byte reign;          /* nobody else is told that it is new */
byte gives[CALLERS]; /* what this caller's add will promise */

/* These have a bit for each caller, and then one for the checker. */
byte busy, adding, removing;
byte covered;    /* `left` has not been 0 since its call began */
byte overlapped; /* its remove overlaps an add */
byte ahead;      /* its call began before the clock was set back */
#define ME (1 << me)
#define MY_TURN (calls < CALLS && (busy & ME - 1) == ME - 1)

#ifdef COPY
byte copy[SLOTS], copying, copied;
#endif

inline enter() {
    now = clock; oldest = first; newest = last
}

inline leave() {
    now = 0; oldest = 0; newest = 0; slot = 0; found = 0; match = 0;
    busy = busy & ~ME; adding = adding & ~ME; removing = removing & ~ME;
    covered = covered & ~ME; overlapped = overlapped & ~ME; ahead = ahead & ~ME
}

inline scan() {
    atomic { slot = oldest * EACH; found = 0; match = 0 };
    do
    :: atomic {
           if
           :: deadline[slot] > now -> match = slot; found = 1 + (found > 0)
           :: deadline[slot] > now && found && slot < EACH -> found = 2
           :: else
           fi;
           slot++;
           if :: slot == END(newest) -> slot = 0; break :: else fi }
    od
}

inline write() {
    deadline[match] = MAX(deadline[match], now + LIFE)
}

#ifdef REFRESH
#define RENEWS true
#else
#define RENEWS false
#endif

inline add() {
    do
    :: atomic { enter() };
       last_end = (newest -> last_end : MAX(last_end, now + LIFE));
       if
#ifndef BREAK_SECOND_COMPARE
       :: !CURRENT
#endif
       :: else ->
          scan();
          atomic {
              seen = seen || found;
              if
              :: found && !RENEWS -> break
              :: found && RENEWS && match / EACH == newest ->
                  if :: deadline[match] > now -> write(); break :: else fi
              :: else ->
                  if :: newest -> match = 2 :: !newest -> match = 0 :: !newest -> match = 1 fi;
                  if :: deadline[match] <= now -> write(); break :: else fi
              fi;
              now = 0; found = 0; match = 0 }
       fi
    od;
    if
    :: !seen ->
#ifndef BREAK_SECOND_LOOK
       scan();
#endif
       atomic {
           seen = found > 1;
           match = 0;
#ifndef BREAK_LATER_SEGMENTS
           found = newest < last;
           now = (found -> clock : 0) };
       atomic {
           seen = seen || (found && deadline[2] > now)
#endif
       }
    :: else
    fi
}

inline remove() {
    do
    :: atomic { enter(); slot = oldest * EACH; found = 0 };
       do
       :: atomic {
              was[slot] = (deadline[slot] > now -> deadline[slot] : 0);
              found = found || was[slot];
              slot++;
              if :: slot == END(newest) -> break :: else fi }
       od;
       do
       :: atomic {
              if :: was[0] -> slot = 0 :: was[1] -> slot = 1 :: was[2] -> slot = 2 :: else -> break fi;
              if :: was[slot] == deadline[slot] -> deadline[slot] = 0; match = 1 :: else fi;
              was[slot] = 0; slot = 0 }
       od;
       if
       :: match || (!found && CURRENT && now == clock) -> break
       :: else
       fi
    od
}

#define LIVE(at) (at / EACH >= first && deadline[at] > clock)

proctype caller(byte me) {
    byte now, oldest, newest, slot, found, match, was[SLOTS];
    bool seen;
end:
    do
    :: atomic {
           MY_TURN -> calls++;
           gives[me] = (removing || ahead -> 0 : LIFE);
           covered = covered | (left > 0) << me;
           busy = busy | ME; adding = adding | ME; overlapped = removing };
       add();
       atomic {
           if
           :: !seen && !was_set_back ->
              assert(!(reign && gives[me]) && !(covered & ME));
              reign = MAX(reign, gives[me])
           :: else
           fi;
           left = (RENEWS || !seen -> MAX(left, gives[me]) : left);
           leave(); seen = 0; gives[me] = 0 }
#ifdef REMOVES
    :: atomic {
           MY_TURN -> calls++;
           /* The one exception: it may take an add that overlaps it. */
           left = 0; reign = 0; covered = 0;
           for (slot : 0 .. CALLERS - 1) { gives[slot] = 0 }
#ifdef COPY
           copying = 0; copied = 0;
#endif
           busy = busy | ME; removing = removing | ME;
           overlapped = overlapped | (adding > 0) << me };
       remove();
       atomic {
           /* Another remove may still be at work on a second slot. */
           assert(overlapped & ME || removing != ME || was_set_back ||
                  !(LIVE(0) || LIVE(1) || LIVE(2)));
           leave() }
#endif
    od
}

/* Its keys have expired. Or they lie in the future, and a TTL has been lived through since. */
#ifdef BREAK_SPARE_STEPS
#define SPARE 0
#else
#define SPARE 2
#endif
#define ENDED (last_end <= clock || (last_end > clock + LIFE && rises >= LIFE + SPARE))

/* The deletion comes any time after it was decided. */
proctype segments() {
    last = 1;
end:
    ENDED;
    first = 1
}

#define TICK(steps) steps = steps - (steps > 0)

proctype others() {
    byte i;
end:
    do
    :: atomic {
           ticks < TICKS; ticks++; clock++;
           TICK(left); TICK(left_before); TICK(reign);
           covered = (left -> covered : 0);
           for (i : 0 .. CALLERS - 1) { TICK(gives[i]) }
#ifdef COPY
           TICK(copying); TICK(copied);
#endif
           i = 0 }
    :: atomic { deadline[0] && deadline[0] <= clock; deadline[0] = 0 }
    :: atomic { deadline[1] && deadline[1] <= clock; deadline[1] = 0 }
    :: atomic { deadline[2] && deadline[2] <= clock; deadline[2] = 0 }
#ifdef SETS_BACK
    :: atomic {
           !was_set_back; was_set_back = true; clock = clock - SET_BACK; ahead = busy;
           left_before = left;
           /* While such a call lasts, there are two clocks, and one of them is ahead. */
           for (i : 0 .. CALLERS - 1) { gives[i] = 0 }
           i = 0 }
    :: atomic {
           /* It jumps part of the way forward again, so keys that were added meanwhile go early. */
           was_set_back && !was_corrected; was_corrected = true; clock = clock + SET_BACK / 2;
           left = left_before; covered = (left -> covered : 0);
           for (i : 0 .. CALLERS - 1) { gives[i] = 0 }
           i = 0 }
    :: atomic {
           last && (newest_end < clock + LIFE || newest_end > clock + 2 * LIFE);
           rises = (newest_end < clock + LIFE -> rises + 1 : 1); newest_end = clock + LIFE }
#endif
    od
}

#ifndef COPY
proctype checker(byte me) {
    byte now, oldest, newest, slot, found, match;
end:
    atomic { left > 0; covered = covered | ME; busy = busy | ME };
    do
    :: atomic { enter() };
       scan();
       atomic {
           if
#ifndef BREAK_REPEAT
           :: !found && (!CURRENT || now != clock)
#endif
           :: else -> assert(found || !(covered & ME)); leave(); break
           fi }
    od
}
#else
/* As in counts.pml. On the disk, a segment that is deleted is gone at once. */
#define HAS(at) (at / EACH >= first && at / EACH <= newest && copy[at] > clock)

proctype copier() {
    byte newest, slot;
end:
    atomic { left > 0; copying = left; slot = first * EACH; newest = last };
    do
    :: atomic { slot < END(newest); copy[slot] = deadline[slot]; slot++ }
    :: else -> break
    od;
    atomic { copied = copying; copying = 0; slot = 0 };
end_of_pass:
    do
    :: atomic { copied; copy[0] = deadline[0] }
    :: atomic { copied; copy[1] = deadline[1] }
    :: atomic { copied; copy[2] = deadline[2] }
    :: atomic { copied && !(HAS(0) || HAS(1) || HAS(2)); assert(false) }
    od
}
#endif

init {
    byte i;
    atomic {
        for (i : 0 .. CALLERS - 1) { run caller(i) }
        run segments();
        run others();
#ifdef COPY
        run copier()
#else
        run checker(CALLERS)
#endif
    }
}
