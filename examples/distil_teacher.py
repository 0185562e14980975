"""Distil a large model into a small one, by training on the teacher's probabilities.

The data is scikit-learn's copy of the UCI handwritten digits (Alpaydin and Kaynak 1998).
"""

from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import train_test_split

import softlabel as sl

X, digits = load_digits(return_X_y=True)
X_train, X_test, digits_train, digits_test = train_test_split(X, digits, random_state=0)

# The teacher sees the true labels of half of the training images, and labels the other half.
X_labelled, X_unlabelled, digits_labelled, _ = train_test_split(
    X_train, digits_train, test_size=0.5, random_state=0
)
teacher = ExtraTreesClassifier(200, random_state=0).fit(X_labelled, digits_labelled)

lessons = {
    "teacher's labels": teacher.predict(X_unlabelled),
    "teacher's probabilities": teacher.predict_proba(X_unlabelled),
}
students = {source: sl.NetworkClassifier().fit(X_unlabelled, y) for source, y in lessons.items()}

print(f"The teacher's accuracy is {teacher.score(X_test, digits_test):.3f}.\n")
print(f"{'Student trained on':25}accuracy  KL divergence from the teacher")
for source, student in students.items():
    gap = sl.metrics.kl_divergence(teacher.predict_proba(X_test), student.predict_proba(X_test))
    print(f"{source:25}{student.score(X_test, digits_test):8.3f}  {gap:.3f}")
