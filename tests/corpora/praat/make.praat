# Praat wrote the TextGrids here, with: praat --run make.praat
Create TextGrid: 0, 6, "orth gloss tone", "tone"
for tier to 2
    Insert boundary: tier, 0.00005
    Insert boundary: tier, 1.5
    Insert boundary: tier, 2.25
    Insert boundary: tier, 4
endfor
Set interval text: 1, 2, "ŋa ""ma˥˩"" kɔ"
Set interval text: 1, 4, "two" + newline$ + "lines"
Set interval text: 2, 2, "1SG go"
Insert point: 3, 1, "H"
Save as text file: "long-utf16.TextGrid"
Save as short text file: "short-utf16.TextGrid"
Text writing preferences: "UTF-8"
Save as text file: "long-utf8.TextGrid"
Save as chronological text file: "chronological.TextGrid"

# Every backslash and two ASCII characters that Praat turns into something else
writeFile: "trigraphs.tsv", ""
for first from 32 to 126
    for second from 32 to 126
        typed$ = "\" + unicode$(first) + unicode$(second)
        shown$ = backslashTrigraphsToUnicode$(typed$)
        if shown$ <> typed$
            appendFileLine: "trigraphs.tsv", typed$, tab$, shown$
        endif
    endfor
endfor
