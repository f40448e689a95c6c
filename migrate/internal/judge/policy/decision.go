package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Choice is what the owner of a rule wrote in a decision sheet.
type Choice string

// The choices. A row that nobody has filled in is Undecided.
const (
	Undecided Choice = ""
	Delete    Choice = "delete"
	Keep      Choice = "keep"
	Adopt     Choice = "adopt"
)

// Decision is one row of a decision sheet.
type Decision struct {
	// NSG has no subscription if the sheet was made from an exported template.
	NSG  nsg.ID `json:"-"`
	Rule string `json:"-"`
	// Shown is what the row told the person who decided.
	Shown Fingerprint `json:"-"`

	Choice   Choice `json:"choice" mask:"-"`
	Reason   string `json:"reason,omitempty"`
	Approver string `json:"approver,omitempty"`
	Ticket   string `json:"ticket,omitempty"`
	// File is the sheet, and Row is the row's number as a spreadsheet shows it.
	File string `json:"file"`
	Row  int    `json:"row"`
}

// IsStale reports whether the live rule has other values than the row showed. guid is the NSG's resourceGuid.
func (d *Decision) IsStale(live nsg.Rule, guid string) bool {
	return d.Shown.Rule != d.Shown.keyedAlike(Fingerprint{Rule: HashRule(d.NSG, live)}, guid).Rule
}

// Place names the row, as in "row 5 of rules.csv".
func (d *Decision) Place() string { return fmt.Sprintf("row %d of %s", d.Row, d.File) }

// String says who decided what, and why.
func (d *Decision) String() string {
	text := fmt.Sprintf("%q in %s", d.Choice, d.Place())
	if d.Approver != "" {
		text += ", approved by " + d.Approver
	}
	if d.Ticket != "" {
		text += ", ticket " + d.Ticket
	}
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	return text
}

// Decisions finds a sheet's rows by their rules. A nil value has no rows.
type Decisions map[decisionKey]*Decision

type decisionKey struct {
	nsg  nsg.ID
	rule string
}

// NewDecisions indexes rows.
func NewDecisions(rows []Decision) Decisions {
	index := make(Decisions, len(rows))
	for i, row := range rows {
		index[decisionKey{row.NSG.Key(), strings.ToLower(row.Rule)}] = &rows[i]
	}
	return index
}

// Find returns the row for a rule, or nil.
func (index Decisions) Find(id nsg.ID, rule string) *Decision {
	if len(index) == 0 {
		return nil
	}
	key := decisionKey{id.Key(), strings.ToLower(rule)}
	if row := index[key]; row != nil {
		return row
	}
	key.nsg.Subscription = ""
	return index[key]
}

// Fingerprint records what a row showed, so that its decision allows that much and no more.
// Its text is a stored format, which docs/formats.md describes.
type Fingerprint struct {
	// Rule is from [HashRule].
	Rule string
	// Changes has a hash for each change to traffic that the row showed.
	Changes []string
	// UsageDay is the day on which the flow logs were read, or zero.
	UsageDay time.Time
	// Cut is how many logged flows the row said would be cut. Peers are the
	// [HashPeers] of their busiest remote addresses.
	Cut   int64
	Peers []string
	// UsageUnknown is set if the row said that the logs cannot tell.
	UsageUnknown bool
	// IsKeyed is set on the result of [Fingerprint.Keyed].
	IsKeyed bool
}

const (
	fingerprintVersion = 1
	dayLayout          = "20060102"

	// maxUsageAge is for how long a row's usage allows a cut.
	maxUsageAge = 30 * 24 * time.Hour
)

// Hash returns a short hash of some texts, in hexadecimal digits.
func Hash(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:8])
}

// HashRule covers a rule's NSG, its name and all its values.
func HashRule(id nsg.ID, r nsg.Rule) string {
	join := func(values []string) string { return strings.ToLower(strings.Join(values, ",")) }
	return Hash(id.Key().String(), r.Key(), r.Description, strconv.Itoa(r.Priority),
		string(r.Direction), string(r.Access), string(r.Protocol),
		join(r.Source.Values()), join(r.SourcePorts.Values()),
		join(r.Destination.Values()), join(r.DestinationPorts.Values()))
}

// HashPeers returns hashes that are too short to tell the addresses from, since a
// saved plan holds no personal data.
func HashPeers(peers []nsg.Tally) []string {
	return lists.Map(peers, func(peer nsg.Tally) string { return Hash(peer.Name)[:4] })
}

// Keyed hashes each hash again with the NSG's resourceGuid. Anyone can find a masked address or
// port from a plain hash by trying all. Whoever can read the GUID can read the rules anyway.
func (f Fingerprint) Keyed(guid string) Fingerprint {
	keyed := func(hash string) string {
		again := Hash(strings.ToLower(guid), hash)
		return again[:min(len(again), len(hash))]
	}
	f.IsKeyed = true
	f.Rule = keyed(f.Rule)
	f.Changes = lists.Map(f.Changes, keyed)
	f.Peers = lists.Map(f.Peers, keyed)
	return f
}

// keyedAlike keys a plain fingerprint if f is keyed, so that the two can be compared.
func (f Fingerprint) keyedAlike(plain Fingerprint, guid string) Fingerprint {
	if f.IsKeyed {
		return plain.Keyed(guid)
	}
	return plain
}

// Covers reports whether f showed all the harm that a later, unkeyed fingerprint shows. Counts vary
// from day to day, so the same peers may have up to twice the flows.
func (f Fingerprint) Covers(later Fingerprint, guid string) bool {
	later = f.keyedAlike(later, guid)
	return len(lists.Without(later.Changes, f.Changes...)) == 0 && len(lists.Without(later.Peers, f.Peers...)) == 0 &&
		later.Cut <= 2*f.Cut && (f.UsageUnknown || !later.UsageUnknown)
}

// HasRecentUsage reports whether the row showed usage, and that is not too old to count.
func (f Fingerprint) HasRecentUsage(now time.Time) bool {
	return now.Truncate(24*time.Hour).Sub(f.UsageDay) <= maxUsageAge
}

// String gives text that a spreadsheet leaves alone: it starts with a letter, and has
// nothing but letters, digits and hyphens.
func (f Fingerprint) String() string {
	parts := []string{"v" + strconv.Itoa(fingerprintVersion), "r" + f.Rule}
	for _, change := range f.Changes {
		parts = append(parts, "c"+change)
	}
	if !f.UsageDay.IsZero() {
		parts = append(parts, "d"+f.UsageDay.Format(dayLayout), "n"+strconv.FormatInt(f.Cut, 10))
	}
	for _, peer := range f.Peers {
		parts = append(parts, "p"+peer)
	}
	if f.UsageUnknown {
		parts = append(parts, "u")
	}
	if f.IsKeyed {
		parts = append(parts, "k")
	}
	return strings.Join(parts, "-")
}

// ParseFingerprint reads what [Fingerprint.String] wrote. Its errors complete a
// sentence that starts with "the fingerprint".
func ParseFingerprint(text string) (Fingerprint, error) {
	text = strings.ToLower(text)
	var f Fingerprint
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '-' }) {
		// A value that does not parse stays zero, and the comparison below then fails.
		value := part[1:]
		switch part[0] {
		case 'v':
			if version, _ := strconv.Atoi(value); version > fingerprintVersion {
				return f, fmt.Errorf("has format version %d, and this nsgtidy reads up to %d",
					version, fingerprintVersion)
			}
		case 'r':
			f.Rule = value
		case 'c':
			f.Changes = append(f.Changes, value)
		case 'd':
			f.UsageDay, _ = time.Parse(dayLayout, value)
		case 'n':
			f.Cut, _ = strconv.ParseInt(value, 10, 64)
		case 'p':
			f.Peers = append(f.Peers, value)
		case 'u':
			f.UsageUnknown = true
		case 'k':
			f.IsKeyed = true
		}
	}
	if f.Rule == "" || f.String() != text {
		return Fingerprint{}, errors.New("is missing or has been edited")
	}
	return f, nil
}

// MarshalText returns the text of [Fingerprint.String].
func (f Fingerprint) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText is [ParseFingerprint].
func (f *Fingerprint) UnmarshalText(text []byte) (err error) {
	*f, err = ParseFingerprint(string(text))
	return err
}
