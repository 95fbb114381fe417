"""The bytes of each reply, which are RedisBloom's and Redis's."""
from client import Client, Error, encode
from rig import Rig, Server, wait_until


def test_adds_and_checks(either: Client) -> None:
    either.talk("""
        BF.EXISTS f a -> NO
        BF.MEXISTS f a b -> *2 | NO | NO
        BF.CARD f -> :0
        BF.INFO f -> -ERR not found
        BF.INSERT f NOCREATE ITEMS a -> -ERR not found
        EXISTS f -> :0
        BF.ADD f a -> YES
        bf.add f a -> NO
        Bf.Exists f a -> YES
        BF.EXISTS f A -> NO
        BF.EXISTS F a -> NO
        BF.MADD f a b b c -> *4 | NO | YES | NO | YES
        BF.MADD f d -> *1 | YES
        BF.MEXISTS f d z a -> *3 | YES | NO | YES
        BF.INSERT f nocreate capacity 5 items e ITEMS a -> *3 | YES | YES | NO
        BF.CARD f -> :6
    """)


def test_keys_are_any_bytes(client: Client) -> None:
    keys = [b"", b"\0", b"a\0b", b"a\0c", b"\r\n", b"*1\r\n$4\r\nPING\r\n", bytes(range(256))]
    assert client("BF.MADD", "f", *keys) == [1] * len(keys)
    assert client("BF.MEXISTS", "f", *keys, "a") == [1] * len(keys) + [0]


def test_names_stay_text(rig: Rig, client: Client) -> None:
    good = ["../up", "a b:{c}", "é", "n" * 255]
    for name in good:
        assert client("BF.ADD", name, "a") == 1
    for name in ["", "a\0b", "a\r\n+OK", "n" * 256]:
        assert isinstance(client("BF.ADD", name, "a"), Error)
        assert client("BF.EXISTS", name, "a") == 0
    assert client("NO\r\n+OK", "x\r\n+OK").startswith("ERR unknown command")
    assert client("PING") == "PONG"
    assert sorted(rig.names()) == sorted(good)


def test_info(rig: Rig, either: Client) -> None:
    either.talk("""
        BF.MADD auto a b -> *2 | YES | YES
        BF.RESERVE fixed 0.001 500 NONSCALING -> +OK
    """)
    for name, capacity, items, rate in ("auto", 100, 2, ":4"), ("fixed", 500, 0, "NIL"):
        rows = {
            "CAPACITY": f"+Capacity | :{capacity}",
            "size": f"+Size | :{rig.info(name)['bytes']}",
            "FILTERS": "+Number of filters | :1",
            "ITEMS": f"+Number of items inserted | :{items}",
            "EXPANSION": f"+Expansion rate | {rate}",
        }
        either.talk(f"BF.INFO {name} -> MAP(5) | {' | '.join(rows.values())}")
        for selector, row in rows.items():
            reply = f"%1 | {row}" if either.resp3 else f"*1 | {row.split(' | ')[1]}"
            either.talk(f"BF.INFO {name} {selector} -> {reply}")
    either.talk("BF.INFO auto COLOUR -> -Invalid information value")


def test_options_choose_the_filter(rig: Rig, client: Client) -> None:
    for command, wanted in {
        "BF.ADD a x": ("growing", 100, 0.01, None),
        "BF.RESERVE b 0.001 500 EXPANSION 2": ("growing", 500, 0.001, None),
        "BF.RESERVE c 0.001 500 EXPANSION 0": ("fixed", 500, 0.001, None),
        "BF.RESERVE d 0.9 500 nonscaling": ("fixed", 500, 0.25, None),
        "BF.RESERVE e 0.01 500 TTL 90": ("expiring", 500, 0.01, 90),
        "BF.RESERVE nonscaling 0.01 500": ("growing", 500, 0.01, None),
        "BF.INSERT f NONSCALING EXPANSION 2 ERROR 0.02 CAPACITY 70 ITEMS x":
            ("fixed", 70, 0.02, None),
        "CF.ADD g x": ("dynamic", 0, 1e-5, None),
        "CF.INSERT h CAPACITY 300 ITEMS x": ("dynamic", 300, 1e-5, None),
        "CF.RESERVE i 300 EXPANSION 4": ("dynamic", 300, 1e-5, None),
        "CF.RESERVE j 300 EXPANSION 0 EXPANSION 4": ("counting", 300, 0.01, None),
    }.items():
        assert not isinstance(client(*command.split()), Error)
        info = rig.info(command.split()[1])
        assert (info["kind"], info["capacity"], info["error_rate"], info["ttl"]) == wanted


def test_bad_options(either: Client) -> None:
    either.talk("""
        BF.RESERVE f x x -> -ERR bad error rate
        BF.RESERVE f nan 10 -> -ERR bad error rate
        BF.RESERVE f 0 x -> -ERR error rate must be in the range (0.000000, 1.000000)
        BF.RESERVE f 1 10 -> -ERR error rate must be in the range (0.000000, 1.000000)
        BF.RESERVE f 0.1 1.5 -> -ERR bad capacity
        BF.RESERVE f 0.1 99999999999999999999 -> -ERR bad capacity
        BF.RESERVE f 0.1 0 -> -ERR capacity must be in the range [1, 10000000000000]
        BF.RESERVE f 0.1 10000000000001 -> -ERR capacity must be in the range [1, 10000000000000]
        BF.RESERVE f 0.1 10 EXPANSION -> -ERR no expansion
        BF.RESERVE f 0.1 10 EXPANSION x -> -ERR bad expansion
        BF.RESERVE f 0.1 10 EXPANSION 2 NONSCALING -> -Nonscaling filters cannot expand
        BF.RESERVE f 0.1 10 EXPANSION 32769 -> -ERR expansion must be in the range [0, 32768]
        BF.RESERVE f 0.1 10 TTL 0 -> -ERR bad TTL; it is in seconds, from 0.1 to ten years
        BF.RESERVE f 0.1 10 TTL -> -ERR bad TTL; it is in seconds, from 0.1 to ten years
        BF.INSERT f CAPACITY 0 ITEMS a -> -Bad capacity
        BF.INSERT f ERROR 2 ITEMS a -> -Bad error rate
        BF.INSERT f EXPANSION x ITEMS a -> -Bad expansion
        BF.INSERT f WHAT ITEMS a -> -Unknown argument received
        BF.INSERT f NOCREATE ITEMS -> -ERR wrong number of arguments for 'bf.insert' command
        BF.INSERT f CAPACITY 10 -> -ERR wrong number of arguments for 'bf.insert' command
        CF.INSERT f WHAT ITEMS a -> -Unknown argument received
        BF.SCANDUMP f x -> -Second argument must be numeric
        BF.LOADCHUNK f x y -> -ERR Second argument must be numeric
    """)
    assert either("BF.RESERVE", "f", 0.1, 10, "NONSCALNG").startswith("ERR unknown argument")
    either.talk("""
        DBSIZE -> :0
        BF.RESERVE f 0.1 10 -> +OK
        BF.RESERVE f 0.1 10 -> -ERR item exists
        BF.INSERT f CAPACITY 0 ITEMS a -> -Bad capacity
    """)


def test_wrong_number_of_arguments(client: Client) -> None:
    for command in (
        "BF.ADD f, BF.ADD f a b, BF.MADD f, BF.EXISTS f, BF.EXISTS f a b, BF.MEXISTS f, BF.CARD, "
        "BF.CARD f a, BF.INFO, BF.INFO f a b, BF.RESERVE f 0.1, BF.INSERT f ITEMS, BF.SCANDUMP f, "
        "BF.LOADCHUNK f 1, CF.ADD f, CF.ADDNX f, CF.DEL f, CF.INFO, CF.RESERVE f, "
        "CF.RESERVE f 10 BUCKETSIZE, CF.INSERTNX f NOCREATE ITEMS, ECHO, PING a b, DEL, TYPE, "
        "RENAME f, KEYS, SCAN, EXPIRE f, TTL, PERSIST, AUTH, SELECT, CLIENT"
    ).split(", "):
        name = command.split()[0].lower()
        client.talk(f"{command} -> -ERR wrong number of arguments for '{name}' command")


def test_a_full_filter_ends_the_array(either: Client) -> None:
    full = "-ERR non scaling filter is full"
    either.talk(f"""
        BF.RESERVE f 0.000001 2 NONSCALING -> +OK
        BF.MADD f a b c d e -> *3 | YES | YES | {full}
        BF.ADD f c -> {full}
        BF.ADD f a -> NO
        BF.INSERT f ITEMS b c a -> *2 | NO | {full}
        BF.MEXISTS f a b c d e -> *5 | YES | YES | NO | NO | NO
        BF.CARD f -> :2
    """)


def test_a_growing_filter_grows(client: Client) -> None:
    keys = range(30000)
    assert client("BF.RESERVE", "f", 1e-9, 10) == "OK"
    assert client("BF.MADD", "f", *keys) == [1] * len(keys)
    assert client("BF.MEXISTS", "f", *keys) == [1] * len(keys)
    assert client("BF.INFO", "f", "FILTERS")[0] > 1
    assert client("BF.INFO", "f", "CAPACITY")[0] >= client("BF.CARD", "f") == len(keys)


def test_keys_expire_one_by_one(client: Client) -> None:
    client.talk("""
        BF.RESERVE short 0.001 100 TTL 0.1 -> +OK
        BF.INSERT long TTL 3600 ITEMS a -> *1 | YES
        BF.ADD short a -> YES
    """)
    wait_until(lambda: not client("BF.EXISTS", "short", "a"))
    client.talk("""
        BF.EXISTS long a -> YES
        TTL short -> :-1
        BF.ADD short a -> YES
    """)


def test_names(either: Client) -> None:
    either.talk("""
        KEYS * -> *0
        BF.ADD one a -> YES
        CF.ADD two b -> YES
        TYPE one -> +MBbloom--
        TYPE none -> +none
        EXISTS one none two one -> :3
        DBSIZE -> :2
        KEYS o[m-o]? -> *1 | $3 | one
        SCAN 0 MATCH t* COUNT 10 -> *2 | $1 | 0 | *1 | $3 | two
        SCAN 0 TYPE MBbloom-- -> *2 | $1 | 0 | *1 | $3 | one
        SCAN x -> -ERR invalid cursor
        SCAN 0 COUNT 0 -> -ERR syntax error
        RENAME none other -> -ERR no such key
        RENAMENX one two -> :0
        RENAME one one -> +OK
        RENAME one two -> +OK
        BF.MEXISTS two a b -> *2 | YES | NO
        BF.EXISTS one a -> NO
        RENAMENX two three -> :1
        DEL three none three -> :1
        BF.ADD three a -> YES
    """)


def test_greetings(either: Client) -> None:
    either.talk("""
        PING -> +PONG
        PING hi -> $2 | hi
        ECHO hi -> $2 | hi
        SELECT 0 -> +OK
        SELECT 1 -> -ERR DB index is out of range
        CLIENT GETNAME -> NIL
        CLIENT SETNAME me -> +OK
        CLIENT GETNAME -> $2 | me
        CLIENT SETINFO LIB-NAME mine -> +OK
        CLIENT SETINFO lib-ver 1.0 -> +OK
        CLIENT SETINFO colour red -> -ERR Unrecognized option 'colour'
        COMMAND DOCS -> MAP(0)
        COMMAND INFO nothing -> *1 | NIL
        HELLO 4 -> -NOPROTO unsupported protocol version
    """)
    assert "cannot contain spaces" in either("CLIENT", "SETINFO", "LIB-NAME", "a b")
    assert either("CLIENT", "INFO").endswith(b" lib-name=mine lib-ver=1.0\n")
    assert either("GET", "a") == "ERR unknown command 'GET', with args beginning with: 'a' "
    assert isinstance(either("CLIENT", "MAINT_NOTIFICATIONS", "ON"), Error)
    assert len(either("COMMAND")) == either("COMMAND", "COUNT")
    assert either("COMMAND", "INFO", "BF.ADD")[0][:6] == [b"bf.add", 3, ["write"], 1, 1, 1]
    fields = "redis_version", "cluster_enabled", "loading"
    assert [either.info(field) for field in fields] == ["7.0.0", "0", "0"]
    either.send(encode("QUIT") + encode("PING"))
    assert either.read_to_end() == b"+OK\r\n"


def test_hello_changes_the_protocol_in_mid_pipeline(client: Client) -> None:
    add = encode("BF.ADD", "f", "a")
    client.send(add + encode("HELLO", 3) + add + encode("HELLO", 2) + add)
    assert client.read_bytes() == b":1\r\n"
    assert list(client.read()) == b"server version proto id mode role modules".split()
    assert client.read_bytes() == b"#f\r\n"
    assert client.read()[4:6] == [b"proto", 2]
    assert client.read_bytes() == b":0\r\n"


def test_transactions(server: Server, either: Client) -> None:
    either.talk("""
        EXEC -> -ERR EXEC without MULTI
        DISCARD -> -ERR DISCARD without MULTI
        MULTI -> +OK
        BF.ADD f a -> +QUEUED
        MULTI -> -ERR MULTI calls can not be nested
        BF.MADD f a b -> +QUEUED
        BF.RESERVE f 0.1 10 -> +QUEUED
        BF.EXISTS f b -> +QUEUED
    """)
    assert server.connect()("EXISTS", "f") == 0
    either.talk("""
        EXEC -> *4 | YES | *2 | NO | YES | -ERR item exists | YES
        MULTI -> +OK
        EXEC -> *0
        MULTI -> +OK
        BF.ADD f discarded -> +QUEUED
        DISCARD -> +OK
        MULTI -> +OK
        BF.ADD f aborted -> +QUEUED
        BF.ADD f -> -ERR wrong number of arguments for 'bf.add' command
        EXEC -> -EXECABORT Transaction discarded because of previous errors.
        BF.MEXISTS f discarded aborted -> *2 | NO | NO
    """)
