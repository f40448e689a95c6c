package azure

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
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

// ReadExport reads the NSGs in an export of at most 2 GiB: the JSON of
// `az network nsg show`, `nsg list`, `nsg rule list` or `az graph query`, ARM's
// own for an NSG or a list, or PowerShell's. Several such documents may follow
// each other. Listed rules become NSGs by their ids, and an empty list gives
// no NSG and no error. The NSGs have no Raw: an export is not for writes,
// and a large one would take twice the memory.
//
// Any other file, and one that holds only part of a list or of a rule, is
// refused with what it is and how to make a usable one. The name is for those
// messages.
func ReadExport(r io.Reader, name string) ([]nsg.Group, error) {
	return ReadExportWith(r, name, nsg.ExportOptions{})
}

// ReadExportWith is [ReadExport] for an exported ARM template, or for a large export.
func ReadExportWith(r io.Reader, name string, options nsg.ExportOptions) ([]nsg.Group, error) {
	groups, err := exportOptions(options).read(r, maxExportSize)
	if err == nil {
		return groups, nil
	}
	if what, ok := errors.AsType[*unusable](err); ok {
		return nil, &nsg.Error{Message: name + " " + what.predicate, Hint: what.hint}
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
		// This decoder only finds where items end. Parsing them checks their names.
		dec:       jsontext.NewDecoder(text, lenient, jsontext.AllowDuplicateNames(true)),
		ruleLists: map[nsg.ID]int{},
	}
	err := checkStart(text)
	if err == nil {
		err = e.documents()
	}
	// The decoder's own message would quote the file, which may hold secrets.
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, tooLarge
	case isSyntax && errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &unusable{"ends in the middle of its JSON", exportHint}
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, &unusable{"has an object with two members of one name", exportHint}
	case isSyntax:
		return nil, &unusable{fmt.Sprintf("is not valid JSON at byte %d", syntax.ByteOffset), exportHint}
	case err != nil:
		return nil, err
	}
	return e.finish()
}

// checkStart refuses a text that does not start as an object or an array.
func checkStart(text *bufio.Reader) error {
	start, err := text.Peek(text.Size())
	isWhole := errors.Is(err, io.EOF)
	if err != nil && !isWhole {
		return err
	}
	start = bytes.TrimSpace(start)
	switch {
	case len(start) == 0 && !isWhole:
		return nil // the decoder will see what follows the blanks
	case len(start) > 0 && (start[0] == '{' || start[0] == '['):
		return nil
	}
	return describeText(string(start))
}

// export is one file as it is being read. Lists are taken an item at a time, so
// only what the result keeps is ever in memory.
type export struct {
	options exportOptions
	dec     *jsontext.Decoder
	found   groupSet
	// ruleLists gives the place in found of each NSG made from listed rules.
	ruleLists map[nsg.ID]int
	// defaults counts the default rules, which are skipped.
	defaults int
}

// documents reads JSON values until the file ends.
func (e *export) documents() (err error) {
	for err == nil {
		switch e.dec.PeekKind() {
		case '[':
			_, err = e.list()
		case '{':
			err = e.document()
		default:
			_, err = e.dec.ReadToken()
			if err == io.EOF { //nolint:errorlint // the decoder ends a whole stream with io.EOF itself
				return nil
			}
			return cmp.Or[error](err, errNotAnExport)
		}
	}
	return err
}

// list reads an array of NSGs or rules, and returns its length. Each core
// takes the next item's bytes in its turn, and then parses them on its own.
func (e *export) list() (int, error) {
	if _, err := e.dec.ReadToken(); err != nil {
		return 0, err
	}
	queue := itemQueue{dec: e.dec}
	cores := runtime.GOMAXPROCS(0)
	parallel.For(cores, cores, func(int) {
		var raw []byte
		for slot := queue.next(&raw); slot != nil; slot = queue.next(&raw) {
			if slot.item, slot.err = e.options.parseItem(raw); slot.err != nil {
				queue.failed.Store(true)
			}
		}
	})
	for _, slot := range queue.slots {
		if slot.err != nil {
			return 0, slot.err
		}
		if err := e.add(slot.item); err != nil {
			return 0, err
		}
	}
	_, err := e.dec.ReadToken()
	return len(queue.slots), err
}

// An itemQueue hands out the items of an array, and keeps their order.
type itemQueue struct {
	mu     sync.Mutex
	dec    *jsontext.Decoder
	slots  []*itemSlot
	failed atomic.Bool
}

type itemSlot struct {
	item item
	err  error
}

// next copies an item to raw, and returns the slot for its result. It returns
// nil at the end of the array, and after any failure.
func (q *itemQueue) next(raw *[]byte) *itemSlot {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failed.Load() || q.dec.PeekKind() == ']' {
		return nil
	}
	value, err := q.dec.ReadValue()
	slot := &itemSlot{err: err}
	q.slots = append(q.slots, slot)
	if err != nil {
		q.failed.Store(true)
		return nil
	}
	*raw = append((*raw)[:0], value...)
	return slot
}

// document reads an object: one NSG, a template, or the envelope of a list.
func (e *export) document() error {
	members, rows, isList, err := e.members()
	switch {
	case err != nil:
		return err
	case isList:
		return checkComplete(members, rows)
	case members["contentVersion"] != nil:
		return e.template(members)
	}
	raw, err := json.Marshal(members, lenient, json.Deterministic(true))
	if err != nil {
		return err
	}
	it, err := e.options.parseItem(raw)
	switch {
	case err != nil:
		return err
	case it.kind == customRule:
		return &unusable{"holds a single rule, which says nothing of its NSG's other rules", showHint}
	}
	return e.add(it)
}

// members reads an object. If that is an envelope, it reads the list in it too,
// and counts its rows.
func (e *export) members() (members object, rows int, isList bool, err error) {
	if _, err := e.dec.ReadToken(); err != nil {
		return nil, 0, false, err
	}
	for members = (object{}); e.dec.PeekKind() != '}'; {
		token, err := e.dec.ReadToken()
		if err != nil {
			return nil, 0, false, err
		}
		switch key := token.String(); {
		case describeKey(key) != nil:
			// Stop before reading any further into, say, a state full of secrets.
			err = describeKey(key)
		case members[key] != nil:
			err = jsontext.ErrDuplicateName
		case (key == "value" || key == "data") && e.dec.PeekKind() == '[':
			isList = true
			rows, err = e.list()
		default:
			var value jsontext.Value
			value, err = e.dec.ReadValue()
			members[key] = value.Clone()
		}
		if err != nil {
			return nil, 0, false, err
		}
	}
	_, err = e.dec.ReadToken()
	return members, rows, isList, err
}

// checkComplete refuses a list whose envelope says that there is more.
func checkComplete(envelope object, rows int) error {
	given := func(key string) bool { return envelope[key].Kind() == '"' && string(envelope[key]) != `""` }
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

func (e *export) add(it item) error {
	id := it.group.ID
	i, listed := e.ruleLists[id.Key()]
	switch {
	case it.kind == defaultRule:
		e.defaults++
	case it.kind == customRule && listed:
		e.found.groups[i].Rules = append(e.found.groups[i].Rules, it.group.Rules...)
	case e.found.has(id):
		return &unusable{
			fmt.Sprintf("holds NSG %q of resource group %q twice", id.Name, id.ResourceGroup),
			"export it afresh, with > and not >>",
		}
	case it.kind == customRule:
		e.ruleLists[id.Key()] = len(e.found.groups)
		e.found.add(it.group)
	default:
		e.found.add(it.group)
	}
	return nil
}

// finish puts listed rules in order, as an NSG's are.
func (e *export) finish() ([]nsg.Group, error) {
	if len(e.found.groups) == 0 && e.defaults > 0 {
		return nil, &unusable{"holds only default rules, which are the same in every NSG", showHint}
	}
	for _, i := range slices.Sorted(maps.Values(e.ruleLists)) {
		g := e.found.groups[i]
		seen := make(map[string]bool, len(g.Rules))
		for _, r := range g.Rules {
			if seen[r.Key()] {
				return nil, fmt.Errorf("NSG %s has two rules named %q", g.ID.Name, r.Name)
			}
			seen[r.Key()] = true
		}
		slices.SortStableFunc(g.Rules, nsg.Compare)
	}
	return e.found.groups, nil
}
