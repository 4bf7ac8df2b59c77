# Rscript make.R, in this folder: what R gives for each term of terms.txt, on old and new rows.
library(splines)
old <- read.csv("old.csv", stringsAsFactors = TRUE)
new <- read.csv("new.csv", stringsAsFactors = TRUE)
json <- function(m) paste0("[", paste(apply(m, 1, function(row) paste0(
  "[", paste(ifelse(is.na(row), "null", sprintf("%.12g", row)), collapse = ","), "]"
)), collapse = ","), "]")
lines <- sapply(readLines("terms.txt"), function(term) {
  frame <- model.frame(as.formula(paste("y ~", term)), old, drop.unused.levels = TRUE)
  right <- delete.response(terms(frame))
  again <- function() model.frame(right, new, na.action = na.pass, xlev = .getXlevels(right, frame))
  slopes <- function(f) { m <- model.matrix(right, f); m[, colnames(m) != "(Intercept)", drop = FALSE] }
  sprintf('{"rows":[%s],"old":%s,"new":%s}', paste(as.integer(rownames(frame)) - 1, collapse = ","),
          json(slopes(frame)), if (grepl("cut\\(a, 3|as.numeric\\(factor|^factor\\((cut|relevel)", term)) "null" else json(slopes(again())))
})
writeLines(lines, "values.jsonl")
