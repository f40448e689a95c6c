package azure

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// maxPages ends a list whose links never repeat and never stop.
const maxPages = 10_000

// eachPage calls read for each page of a list. A cursor is the link or the token
// of a page, and read returns that of the next page, or "" after the last.
func eachPage(what, cursor string, read func(cursor string) (next string, err error)) error {
	seen := map[string]bool{}
	for !seen[cursor] && len(seen) < maxPages {
		seen[cursor] = true
		next, err := read(cursor)
		if err != nil || next == "" {
			return err
		}
		cursor = next
	}
	return unreadable(what, errors.New("its pages never end"))
}

// list calls visit for the JSON of each item of one of ARM's lists.
func (c *Client) list(ctx context.Context, r request, visit func(jsontext.Value) error) error {
	return eachPage(r.what, r.url, func(link string) (string, error) {
		var page struct {
			Value    *[]jsontext.Value `json:"value"`
			NextLink string            `json:"nextLink"`
		}
		r.url = link
		if err := c.decode(ctx, r, &page); err != nil {
			return "", err
		}
		if page.Value == nil {
			return "", unreadable(r.what, errors.New("it holds no list"))
		}
		for _, item := range *page.Value {
			if err := visit(item); err != nil {
				return "", unreadable(r.what, err)
			}
		}
		return page.NextLink, nil
	})
}
