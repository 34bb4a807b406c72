# Fit one mixed model or GAM for grouped_tables.py.
#
#   Rscript peers_grouped.R PEER FAMILY ROWS.csv OUTPUT.txt
#
# ROWS.csv has the target y (empty in test rows), numeric features x*, text features t* and factors f*.
# The output is the fit's seconds, then the linear predictor of each test row.

arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
family <- arguments[2]
rows <- read.csv(arguments[3])
find_columns <- function(prefix) grep(paste0("^", prefix), names(rows), value = TRUE)
numbers <- find_columns("x")
texts <- find_columns("t")
factors <- find_columns("f")
rows[c(texts, factors)] <- lapply(rows[c(texts, factors)], factor)
train <- rows[!is.na(rows$y), ]
test <- rows[is.na(rows$y), ]
count_values <- function(columns) vapply(train[columns], function(column) length(unique(column)), 0L)
numbers <- numbers[count_values(numbers) > 1]
# A column with two levels is a fixed effect, and one with more a random effect.
categories <- c(texts, factors)
fixed <- categories[count_values(categories) == 2]
random <- categories[count_values(categories) > 2]

if (startsWith(peer, "bam")) {
  suppressMessages(library(mgcv))
  curved <- numbers[count_values(numbers) > 4]
  terms <- c(
    fixed, setdiff(numbers, curved), sprintf("s(%s, bs = 'cr', k = %d)", curved, pmin(10L, count_values(curved) - 1L)),
    sprintf("s(%s, bs = 're')", random)
  )
  if (peer == "bam-smooths") {
    grouping <- intersect(factors, random)[1]
    if (!length(curved) || is.na(grouping) || count_values(grouping) > 100) quit(status = 3)
    terms <- c(
      setdiff(terms, sprintf("s(%s, bs = 're')", grouping)), sprintf("s(%s, %s, bs = 'fs', k = 4)", curved[1], grouping)
    )
  }
  fit_model <- function() bam(reformulate(terms, "y"), family, train, discrete = TRUE, drop.unused.levels = FALSE)
  predict_scores <- function(model) predict(model, test, discrete = FALSE)
} else {
  suppressMessages(library(lme4))
  if (!length(random)) quit(status = 3)
  terms <- c(fixed, numbers, sprintf("(1 | %s)", random))
  if (peer == "lme4-slopes") {
    terms <- c(terms, outer(head(numbers, 3), intersect(factors, random), sprintf, fmt = "(0 + %s | %s)"))
  }
  formula <- reformulate(terms, "y")
  fit_model <- function() if (family == "gaussian") lmer(formula, train) else glmer(formula, train, family, nAGQ = 0)
  predict_scores <- function(model) predict(model, test, allow.new.levels = TRUE)
}

seconds <- system.time(model <- fit_model())[["elapsed"]]
writeLines(sprintf("%.12g", c(seconds, predict_scores(model))), arguments[4])
