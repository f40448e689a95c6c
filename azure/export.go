package azure

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// maxExportSize is more than ten times the size of 5,000 NSGs of 20 rules.
const maxExportSize int64 = 2 << 30

// ReadExport reads the NSGs in an export of at most 2 GiB. An export is the JSON from `az network nsg show`,
// `nsg list`, `nsg rule list`, `az graph query` or PowerShell, or ARM's JSON for an NSG or a list. A file may
// hold several JSON documents in a row. The rules in a rule list are grouped into NSGs by their ids. An empty
// list gives no NSG and no error. The NSGs have no Raw, since an export is not for writes and Raw would double
// the memory used.
//
// Any other file is rejected, and so is a file with only part of a list or of a rule. The error says what the
// file is and how to make a usable export. The name argument is the file's name in errors.
func ReadExport(r io.Reader, name string) ([]nsg.Group, error) {
	return ReadExportWith(r, name, nsg.ExportOptions{})
}

// ReadExportWith is [ReadExport] with options, for an exported ARM template or a large export.
func ReadExportWith(r io.Reader, name string, options nsg.ExportOptions) ([]nsg.Group, error) {
	groups, err := exportOptions(options).read(r, maxExportSize)
	what, isUnusable := errors.AsType[*unusable](err)
	switch {
	case err == nil:
		return groups, nil
	case isUnusable:
		return nil, failure(what.hint, "%s %s", name, what.predicate)
	case jsonProblem(err) != "":
		return nil, failure(exportHint, "%s %s", name, jsonProblem(err))
	}
	return nil, &nsg.Error{Message: fmt.Sprintf("cannot read %s: %v", name, err), Hint: wholeHint, Err: err}
}

type exportOptions nsg.ExportOptions

func (o exportOptions) read(r io.Reader, limit int64) ([]nsg.Group, error) {
	tooLarge := &unusable{
		fmt.Sprintf("is larger than the limit of %d MiB", limit>>20),
		"export one subscription at a time, and repeat --from",
	}
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > limit {
			return nil, tooLarge
		}
	}
	text := bufio.NewReaderSize(textfile.NewReader(http.MaxBytesReader(nil, io.NopCloser(r), limit)), 64<<10)
	e := export{
		options: o,
		// This decoder only finds where items end. Duplicate member names are caught when each item is parsed.
		dec:       jsontext.NewDecoder(text, lenient, jsontext.AllowDuplicateNames(true)),
		ruleLists: map[nsg.ID]int{},
	}
	err := checkStart(text)
	if err == nil {
		err = eachDocument(e.dec, e.document)
	}
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, tooLarge
	case err != nil:
		return nil, err
	case len(e.found.groups) == 0 && e.hasDefaultRules:
		return nil, &unusable{"holds only default rules, which are the same in every NSG", showHint}
	}
	for _, i := range e.ruleLists {
		slices.SortStableFunc(e.found.groups[i].Rules, nsg.Compare)
	}
	return e.found.groups, nil
}

// checkStart rejects input that does not start with a JSON object or array.
func checkStart(text *bufio.Reader) error {
	start, err := text.Peek(text.Size())
	isWhole := errors.Is(err, io.EOF)
	if err != nil && !isWhole {
		return err
	}
	start = bytes.TrimSpace(start)
	// If there are only blanks so far, the decoder will see what follows them.
	if len(start) == 0 && !isWhole || len(start) > 0 && (start[0] == '{' || start[0] == '[') {
		return nil
	}
	return describeText(start)
}

// export holds the state of reading one export file. Lists are decoded an item at a time, so only the parsed
// result stays in memory.
type export struct {
	options exportOptions
	dec     *jsontext.Decoder
	found   nsgSet
	// ruleLists maps each NSG that was built from a rule list to its index in found.groups.
	ruleLists map[nsg.ID]int
	// hasDefaultRules is set once a listed default rule was skipped.
	hasDefaultRules bool
}

// document reads one of the file's JSON values.
func (e *export) document() error {
	switch e.dec.PeekKind() {
	case '[':
		_, err := e.list()
		return err
	case '{':
		return e.object()
	}
	_, err := e.dec.ReadToken()
	return cmp.Or[error](err, errNotAnExport)
}

// list reads an array of NSGs or rules, and returns its length. One goroutine per core takes the next item's
// bytes under a lock, and parses them in parallel with the other goroutines.
func (e *export) list() (int, error) {
	if _, err := e.dec.ReadToken(); err != nil {
		return 0, err
	}
	var (
		mu        sync.Mutex
		slots     []*itemSlot
		hasFailed atomic.Bool
	)
	// take copies the next item to raw, and returns the slot for its result. It returns nil if there is no more to do.
	take := func(raw *[]byte) *itemSlot {
		mu.Lock()
		defer mu.Unlock()
		if hasFailed.Load() || e.dec.PeekKind() == ']' {
			return nil
		}
		value, err := e.dec.ReadValue()
		*raw = append((*raw)[:0], value...)
		slots = append(slots, &itemSlot{err: err})
		return slots[len(slots)-1]
	}
	cores := runtime.GOMAXPROCS(0)
	parallel.For(cores, cores, func(int) {
		var raw []byte
		for slot := take(&raw); slot != nil; slot = take(&raw) {
			if slot.err == nil {
				slot.item, slot.err = e.options.parseItem(raw)
			}
			if slot.err != nil {
				hasFailed.Store(true)
			}
		}
	})
	e.found.groups = slices.Grow(e.found.groups, len(slots))
	for _, slot := range slots {
		if err := cmp.Or(slot.err, e.add(slot.item)); err != nil {
			return 0, err
		}
	}
	_, err := e.dec.ReadToken()
	return len(slots), err
}

// itemSlot receives the result of parsing one item, so that items parsed in parallel stay in order.
type itemSlot struct {
	item exportItem
	err  error
}

// object reads a top-level object: one NSG, an ARM template, or a list's envelope, such as {"value": [...]}.
func (e *export) object() error {
	members := jsonObject{}
	rows := -1 // the list's length, if the object is an envelope
	_, err := e.dec.ReadToken()
	for err == nil && e.dec.PeekKind() != '}' {
		var token jsontext.Token
		if token, err = e.dec.ReadToken(); err != nil {
			break
		}
		switch key := token.String(); {
		case describeKey(key) != nil:
			err = describeKey(key) // stop early: a Terraform state, for example, holds secrets
		case members[key] != nil:
			err = jsontext.ErrDuplicateName
		case (key == "value" || key == "data") && e.dec.PeekKind() == '[':
			rows, err = e.list()
		default:
			members[key], err = e.dec.ReadValue()
			members[key] = members[key].Clone()
		}
	}
	if err == nil {
		_, err = e.dec.ReadToken()
	}
	switch {
	case err != nil:
		return err
	case rows >= 0:
		return checkComplete(members, rows)
	case members["contentVersion"] != nil:
		return e.template(members)
	}
	it, err := e.options.parseValue(members)
	if err == nil && it.kind == customRule {
		return &unusable{"holds a single rule, which says nothing of its NSG's other rules", showHint}
	}
	return cmp.Or(err, e.add(it))
}

// checkComplete rejects a list whose envelope shows that it is truncated or has more pages.
func checkComplete(envelope jsonObject, rows int) error {
	given := func(key string) bool { return envelope.text(key) != "" }
	exceeds := func(key string) bool {
		var total int
		return json.Unmarshal(envelope[key], &total) == nil && total > rows
	}
	switch {
	case given("nextLink"):
		return &unusable{"is only one page of a longer list: it has a nextLink", exportHint}
	case given("$skipToken"), given("skip_token"), given("skipToken"):
		return &unusable{"is only one page of a Resource Graph result: it has a skip token", graphHint}
	case isTrue(envelope["resultTruncated"]), isTrue(envelope["result_truncated"]),
		exceeds("totalRecords"), exceeds("total_records"):
		return &unusable{"is a truncated Resource Graph result", graphHint}
	}
	return nil
}

// add adds an NSG to the result, or a rule from a rule list to the NSG that the rule's id names.
func (e *export) add(it exportItem) error {
	id := it.group.ID
	i, isListed := e.ruleLists[id.Key()]
	switch {
	case it.kind == defaultRule:
		e.hasDefaultRules = true
	case it.kind == customRule && isListed:
		rule := it.group.Rules[0]
		if _, isRepeated := nsg.Find(e.found.groups[i].Rules, rule.Name); isRepeated {
			return fmt.Errorf("NSG %s has two rules named %q", id.Name, rule.Name)
		}
		e.found.groups[i].Rules = append(e.found.groups[i].Rules, rule)
	case e.found.has(id):
		return &unusable{
			fmt.Sprintf("holds NSG %q of resource group %q twice", id.Name, id.ResourceGroup),
			"export it afresh, with > and not >>",
		}
	case it.kind == customRule:
		e.ruleLists[id.Key()] = len(e.found.groups)
		fallthrough
	default:
		e.found.add(it.group)
	}
	return nil
}
