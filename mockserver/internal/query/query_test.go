package query_test

import (
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat/internal/codec"
	"github.com/aichat/aichat/mockserver/internal/query"
)

type row struct {
	Name  string    `json:"name"`
	N     int64     `json:"n"`
	On    bool      `json:"on"`
	At    time.Time `json:"at"`
	Tags  []string  `json:"tags"`
	Usage struct {
		Cost decimal.NullDecimal `json:"cost"`
	} `json:"usage"`
}

func rows() (rows []row) {
	if err := codec.Unmarshal([]byte(`[
		{"name":"ab","n":10,"on":true,"at":100,"usage":{"cost":0.1}},
		{"name":"Ba","n":9,"at":200,"usage":{"cost":0.30}},
		{"name":"aba","n":9007199254740993,"on":true,"usage":{"cost":0.2}},
		{"name":"9","n":9,"at":300,"usage":{"cost":2}}]`), &rows); err != nil {
		panic(err)
	}
	return rows
}

func apply(data []byte) (names string, count int, err error) {
	f := query.Filter{Limit: 10}
	if err := codec.Unmarshal(data, &f); err != nil {
		return "", 0, err
	}
	page, count, err := query.Apply(f, rows())
	for _, r := range page {
		names += " " + r.Name
	}
	return strings.TrimSpace(names), count, err
}

func TestFilters(t *testing.T) {
	for filter, want := range map[string]string{
		`"where":[["n",">",9]]`:                           "ab aba",
		`"where":[["n",">","9"],["n","<=",10]]`:           "ab",
		`"where":[["n","=",9007199254740992]]`:            "",
		`"where":[["n","!=",9],["on","=",1]]`:             "ab aba",
		`"where":[["name","=",9]]`:                        "9",
		`"where":[["on","=","false"],["at",">=",300]]`:    "9",
		`"where":[["at","=",null]]`:                       "aba",
		`"where":[["usage.cost","<",0.3]]`:                "ab aba",
		`"where":[["name","like","%A"]]`:                  "",
		`"where":[["name","like","B"]]`:                   "Ba",
		`"where":[["name","==","ab"]]`:                    "ab",
		`"where":[["name","like","ab%ba"]]`:               "",
		`"where":[["name","like","a%%b%"]]`:               "ab aba",
		`"where":[["name","like","a_"]]`:                  "",
		`"where":[["name","like","ab"]]`:                  "ab aba",
		`"whereNot":[["n",9]]`:                            "ab aba",
		`"whereIn":[["usage.cost",[2,"0.3"]]]`:            "Ba 9",
		`"whereIn":[["n",[]]]`:                            "",
		`"whereNotIn":[["name",["ab","9"]]]`:              "Ba aba",
		`"whereBetween":[["at",[100,200]]]`:               "ab Ba",
		`"whereNotBetween":[["at",[100,200]]]`:            "aba 9",
		`"orderBy":[["n","asc"]]`:                         "Ba 9 ab aba",
		`"orderBy":[["on","desc"],["usage.cost","desc"]]`: "aba ab 9 Ba",
	} {
		got, count, err := apply([]byte("{" + filter + "}"))
		require.NoError(t, err, filter)
		assert.Equal(t, want, got, filter)
		assert.Len(t, strings.Fields(want), count)
	}

	got, count, _ := apply([]byte(`{"limit":2,"offset":1,"orderBy":[["at","desc"]]}`))
	assert.Equal(t, "Ba ab", got)
	assert.Equal(t, 4, count)
}

func TestBadFilters(t *testing.T) {
	for filter, want := range map[string]string{
		`"offset":-1`:                        `"offset" must not be negative`,
		`"where":[["n","="]]`:                "where: a term must be [field, op, value]",
		`"where":[["n","~",1]]`:              `"~" is not one of`,
		`"where":[["at",">","yesterday"]]`:   `field "at": want a whole number`,
		`"where":[["usage.cost",">",1e999]]`: "at most 100 characters",
		`"where":[["tags","=","a"]]`:         `field "tags" cannot be compared`,
		`"whereIn":[["n",1]]`:                "want a list",
		`"whereBetween":[["n",[1]]]`:         "a range must be [from, to]",
		`"orderBy":[["n","up"]]`:             "orderBy: a term must be",
		`"whereNot":[` + strings.Repeat(`["n",1],`, 100) + `["n",1]]`: "at most 100 terms",
	} {
		_, _, err := apply([]byte("{" + filter + "}"))
		assert.ErrorContains(t, err, want)
	}
}

type params struct {
	query.Filter
	Text      string            `json:"text"`
	Archived  *bool             `json:"archived"`
	Variables map[string]string `json:"variables"`
}

func decode(raw string) ([]byte, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return nil, err
	}
	return query.Decode(values, reflect.TypeFor[params]())
}

func TestDecode(t *testing.T) {
	for raw, want := range map[string]string{
		"limit=5&text=5&archived=true&other=5":                  `{"limit":5,"text":"5","archived":true,"other":"5"}`,
		"limit=&text=&archived=":                                `{"limit":null,"text":"","archived":null}`,
		"text=true&limit=x":                                     `{"text":"true","limit":"x"}`,
		"variables[0]=1&variables[b]=2":                         `{"variables":{"0":"1","b":"2"}}`,
		"where[0][2]=a%26b&where[0][1]==&where%5B0%5D[0]=n":     `{"where":[["n","=","a&b"]]}`,
		"whereIn[0][0]=n&whereIn[0][1][0]=1&whereIn[0][1][1]=2": `{"whereIn":[["n",["1","2"]]]}`,
	} {
		got, err := decode(raw)
		require.NoError(t, err, raw)
		assert.JSONEq(t, want, string(got))
	}
	for raw, want := range map[string]string{
		"where[999999999999]=1": "has no index 0",
		"where[]=1":             "has no index 0",
		"where=1&where[0]=1":    "both a value and a list",
		"where[0=1":             "has no closing",
	} {
		_, err := decode(raw)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("limit=2&offset=1&where[0][0]=name&where[0][1]=like&where[0][2]=%25a&orderBy[0][0]=usage.cost&orderBy[0][1]=desc")
	f.Add("whereIn[0][0]=n&whereIn[0][1][0]=9&whereBetween[0][0]=usage.cost&whereBetween[0][1][0]=1e-400&whereBetween[0][1][1]=3")
	f.Add("variables[a][b]=%ff&archived=1&text=")
	f.Fuzz(func(t *testing.T, raw string) {
		data, err := decode(raw)
		if err != nil {
			return
		}
		require.NoError(t, codec.Check(data))
		require.LessOrEqual(t, len(data), 8*len(raw)+16)
		if names, count, err := apply(data); err == nil {
			require.LessOrEqual(t, len(strings.Fields(names)), count)
		}
	})
}
