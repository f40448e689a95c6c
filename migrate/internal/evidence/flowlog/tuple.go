package flowlog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
)

// The numbers of the protocols that a rule can name.
const (
	ICMP = 1
	TCP  = 6
	UDP  = 17
	ESP  = 50
	AH   = 51
)

// Tuple is one logged event of a flow: its start, its end, or five more minutes of it.
type Tuple struct {
	Source, Destination netip.Addr
	// Time is in seconds since 1970.
	Time int64
	// Bytes counts the bytes in both directions since the flow's previous tuple.
	Bytes int64
	// Summed is the number of tuples that Traffic Analytics merged into this one, or 0 for a tuple from a file. A
	// merged tuple has no source port.
	Summed                      int64
	SourcePort, DestinationPort uint16
	Protocol                    uint8
	Inbound, Allowed            bool
}

// No flow was logged before 2016. The upper bound keeps a damaged time from
// stretching the coverage over centuries.
const (
	earliestTime = 1451606400 // 2016-01-01
	latestTime   = 4102444800 // 2100-01-01
)

// parseTuple parses the text up to a closing quote into t, which must be zero, and returns the text after the
// quote. The format depends on the log's version, and only version 4 has a numeric protocol:
//
//	1  time,source,destination,port,port,T,I,A
//	2  time,source,destination,port,port,T,I,A,state,packets,bytes,packets,bytes
//	4  time,source,destination,port,port,6,I,state,encryption,packets,bytes,packets,bytes
//
// A replay spends much of its time here, so it looks at each byte once.
func parseTuple(text []byte, t *Tuple) (rest []byte, err error) {
	wrong := func(field string) ([]byte, error) {
		tuple, _, _ := bytes.Cut(text, []byte{'"'})
		return nil, fmt.Errorf("the flow tuple %.120q has a wrong %s", tuple, field)
	}
	time, at := number(text, 0, latestTime*1000)
	if time > latestTime {
		time /= 1000 // version 4 is documented with both seconds and milliseconds
	}
	t.Time = int64(time)
	if at == bad || time < earliestTime {
		return wrong("time")
	}
	t.Source, at = address(text, at)
	if at == bad {
		return wrong("source")
	}
	t.Destination, at = address(text, at)
	if at == bad {
		return wrong("destination")
	}
	sourcePort, at := number(text, at, math.MaxUint16)
	destinationPort, at := number(text, at, math.MaxUint16)
	if at == bad {
		return wrong("port")
	}
	t.SourcePort = uint16(sourcePort)
	t.DestinationPort = uint16(destinationPort)
	protocol, next := number(text, at, math.MaxUint8)
	version4 := next != bad
	switch {
	case version4:
		t.Protocol = uint8(protocol)
		at = next
	case hasPrefix(text, at, "T,"):
		t.Protocol = TCP
		at += 2
	case hasPrefix(text, at, "U,"):
		t.Protocol = UDP
		at += 2
	default:
		return wrong("protocol")
	}
	t.Inbound = hasPrefix(text, at, "I,")
	if !t.Inbound && !hasPrefix(text, at, "O,") {
		return wrong("direction")
	}
	switch state := byteAt(text, at+2); {
	case state == 'D':
	case state == 'A' && !version4, version4 && (state == 'B' || state == 'C' || state == 'E'):
		t.Allowed = true
	default:
		return wrong("state")
	}
	at += len("I,A")
	if version4 || byteAt(text, at) != '"' {
		t.Bytes, at = counters(text, at)
	}
	if byteAt(text, at) != '"' {
		return wrong("ending")
	}
	return text[at+1:], nil
}

// bad is the position returned for a field that cannot be parsed. It lies outside any text, so later fields fail too.
const bad = math.MinInt / 2

// byteAt returns text[at], or 0 if the index is out of range.
func byteAt(text []byte, at int) byte {
	if uint(at) < uint(len(text)) {
		return text[at]
	}
	return 0
}

func hasPrefix(text []byte, at int, twoBytes string) bool {
	return byteAt(text, at) == twoBytes[0] && byteAt(text, at+1) == twoBytes[1]
}

// digits reads all the digits at a position, and returns where they end.
func digits(text []byte, at int) (value uint64, end int) {
	for ; uint(at) < uint(len(text)) && text[at]-'0' <= 9; at++ {
		value = value*10 + uint64(text[at]-'0')
	}
	return value, at
}

// mostDigits keeps a number far from overflowing.
const mostDigits = 15

// number parses a decimal field and its trailing comma.
func number(text []byte, at int, most uint64) (value uint64, next int) {
	value, end := digits(text, at)
	if end == at || end-at > mostDigits || value > most || byteAt(text, end) != ',' {
		return 0, bad
	}
	return value, end + 1
}

// counters reads ",word,packets,bytes,packets,bytes" and adds up the bytes. At
// the start of a flow the numbers may be empty.
func counters(text []byte, at int) (bytes int64, end int) {
	if byteAt(text, at) != ',' {
		return 0, bad
	}
	for at++; isWordByte(byteAt(text, at)); {
		at++
	}
	for i := range 4 {
		value, end := digits(text, at+1)
		if byteAt(text, at) != ',' || end-at-1 > mostDigits {
			return 0, bad
		}
		at = end
		if i%2 == 1 {
			bytes += int64(value)
		}
	}
	return bytes, at
}

func isWordByte(b byte) bool {
	return 'A' <= b && b <= 'Z' || 'a' <= b && b <= 'z' || b == '_' || b-'0' <= 9
}

// address parses an address field and its trailing comma. It parses IPv4 by hand, to avoid copying the text.
func address(text []byte, start int) (_ netip.Addr, next int) {
	var bits uint32
	at := start
	for _, separator := range []byte("...,") {
		octet, end := digits(text, at)
		if end == at || end-at > 3 || octet > math.MaxUint8 || byteAt(text, end) != separator {
			return ipv6(text, start)
		}
		bits = bits<<8 | uint32(octet)
		at = end + 1
	}
	var octets [4]byte
	binary.BigEndian.PutUint32(octets[:], bits)
	return netip.AddrFrom4(octets), at
}

func ipv6(text []byte, at int) (_ netip.Addr, next int) {
	field, _, _ := bytes.Cut(text[at:], []byte{','})
	a, err := netip.ParseAddr(string(field))
	if err != nil || a.Zone() != "" || byteAt(text, at+len(field)) != ',' {
		return netip.Addr{}, bad
	}
	return a.Unmap(), at + len(field) + 1
}
